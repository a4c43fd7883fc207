package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

// keys is a self-signed certificate for loopback and its key, in PEM.
type keys struct{ cert, key []byte }

func newKeys(tb proc.T) keys {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		tb.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test cluster"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(48 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	der, keyErr := x509.MarshalECPrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		tb.Fatal(err)
	}
	return keys{
		cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}),
	}
}

// KubeconfigFor writes a kubeconfig that presents a token, and returns its path.
func (c *Cluster) KubeconfigFor(tb proc.T, token string) string {
	tb.Helper()
	return c.keys.kubeconfig(tb, c.Config.Host, token)
}

func (k keys) kubeconfig(tb proc.T, server, token string) string {
	tb.Helper()
	return proc.WriteFile(tb, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, server, proc.WriteFile(tb, "ca.pem", string(k.cert)), token))
}

// Token returns a token of a ServiceAccount that exists.
func (c *Cluster) Token(tb proc.T, namespace, name string) string {
	tb.Helper()
	seconds := int64((24 * time.Hour).Seconds())
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}}
	reply, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(tb.Context(), name, request, metav1.CreateOptions{})
	if err != nil {
		tb.Fatalf("token of ServiceAccount %s/%s: %v", namespace, name, err)
	}
	return reply.Status.Token
}

// Namespace creates a namespace, unless it exists.
func (c *Cluster) Namespace(tb proc.T, name string, labels map[string]string) {
	tb.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	_, err := c.Client.CoreV1().Namespaces().Create(tb.Context(), namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		tb.Fatalf("create namespace %s: %v", name, err)
	}
}
