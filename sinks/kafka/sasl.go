package kafka

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/httpclient"
)

const (
	saslPlain    = "PLAIN"
	saslSCRAM256 = "SCRAM-SHA-256"
	saslSCRAM512 = "SCRAM-SHA-512"
	saslBearer   = "OAUTHBEARER"
	saslMSK      = "AWS_MSK_IAM"
)

type saslConfig struct {
	Mechanism    string            `mapstructure:"mechanism" enum:"PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,AWS_MSK_IAM" doc:"The SASL mechanism."`
	Username     string            `mapstructure:"username" doc:"The user name, for PLAIN and SCRAM."`
	UsernameFile string            `mapstructure:"username_file" doc:"A file that holds username."`
	Password     sinks.Secret      `mapstructure:"password" doc:"The password, for PLAIN and SCRAM."`
	PasswordFile string            `mapstructure:"password_file" doc:"A file that holds password."`
	TokenFile    string            `mapstructure:"token_file" doc:"For OAUTHBEARER, a file that holds the token, such as a projected ServiceAccount token."`
	OAuth2       *oauth2Config     `mapstructure:"oauth2" doc:"For OAUTHBEARER, fetches tokens with the client credentials grant."`
	Extensions   map[string]string `mapstructure:"extensions" doc:"For OAUTHBEARER, SASL extensions such as Confluent Cloud's logicalCluster."`
	Region       string            `mapstructure:"region" doc:"For AWS_MSK_IAM, the cluster's region; credentials come from the AWS SDK's default chain."`
}

type oauth2Config struct {
	Client       httpclient.OAuth2 `mapstructure:",squash"`
	ProxyURL     sinks.Secret      `mapstructure:"proxy_url" doc:"The proxy for token_url."`
	ProxyURLFile string            `mapstructure:"proxy_url_file" doc:"A file that holds proxy_url."`
}

func (o *oauth2Config) transport() httpclient.Transport {
	return httpclient.Transport{ProxyURL: o.ProxyURL, ProxyURLFile: o.ProxyURLFile}
}

// The forms that RFC 7628 gives an extension, and that of an AWS region.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]+$`)
	regionName     = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`)
)

// name is the mechanism, or empty without SASL.
func (s *saslConfig) name() string {
	if s == nil {
		return ""
	}
	return strings.ToUpper(s.Mechanism)
}

func (s *saslConfig) validate() []sinks.Problem {
	var p check.Problems
	var used []string
	switch s.name() {
	case saslPlain, saslSCRAM256, saslSCRAM512:
		used = []string{"username", "username_file", "password", "password_file"}
		p.RequiredSecret("username", sinks.Secret(s.Username), s.UsernameFile)
		p.RequiredSecret("password", s.Password, s.PasswordFile)
	case saslBearer:
		used = []string{"token_file", "oauth2", "extensions"}
		s.validateBearer(&p)
	case saslMSK:
		used = []string{"region"}
		if !regionName.MatchString(s.Region) {
			p.Add("region", "%s needs the cluster's region, such as eu-west-1", saslMSK)
		}
	default:
		p.Add("mechanism", "mechanism must be %s, %s, %s, %s or %s, not %q", saslPlain, saslSCRAM256, saslSCRAM512, saslBearer, saslMSK, s.Mechanism)
		return p
	}
	given := map[string]bool{
		"username": s.Username != "", "username_file": s.UsernameFile != "",
		"password": s.Password != "", "password_file": s.PasswordFile != "",
		"token_file": s.TokenFile != "", "oauth2": s.OAuth2 != nil, "extensions": len(s.Extensions) > 0,
		"region": s.Region != "",
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] && !slices.Contains(used, key) {
			p.Add(key, "%s takes no %s; its keys are %s", s.name(), key, strings.Join(used, ", "))
		}
	}
	return p
}

func (s *saslConfig) validateBearer(p *check.Problems) {
	if (s.TokenFile == "") == (s.OAuth2 == nil) {
		p.Add("", "%s needs either token_file or oauth2", saslBearer)
	}
	if s.OAuth2 != nil {
		p.Nest("oauth2", s.OAuth2.Client.Validate())
		p.Nest("oauth2", s.OAuth2.transport().Validate())
	}
	for _, name := range slices.Sorted(maps.Keys(s.Extensions)) {
		if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(s.Extensions[name]) {
			p.AddAt([]string{"extensions", name}, "an extension has a name of letters other than auth, and a value of printable ASCII")
		}
	}
}

// mechanism returns how each of a connection's sockets authenticates.
func (s *saslConfig) mechanism(a access, tokens tokenSource) (sasl.Mechanism, error) {
	algorithm := scram.SHA512
	switch s.name() {
	case saslBearer, saslMSK:
		return bearer{tokens: tokens, extensions: s.Extensions}, nil
	case saslPlain:
		return plain.Mechanism{Username: a.username, Password: a.password}, nil
	case saslSCRAM256:
		algorithm = scram.SHA256
	}
	built, err := scram.Mechanism(algorithm, a.username, a.password)
	if err != nil {
		// The library's error quotes the password.
		return nil, &sinks.Error{Class: sinks.NeedsPerson, Err: errors.New("sasl: the user name or password holds a character that SCRAM forbids")}
	}
	return built, nil
}
