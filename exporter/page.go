package exporter

import (
	"errors"
	"fmt"
	"net"
	"strings"

	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/access"
	"github.com/violation-exporter/violation-exporter/exporter/internal/peer"
	"github.com/violation-exporter/violation-exporter/exporter/internal/web"
)

// servePage starts the page's server. With a login and a Lease it also starts
// the one that standbys pass requests to, so it must come before the election.
func (d *daemon) servePage() (stop func(), err error) {
	source := running{d.pipeline, d}
	if !d.UIKubernetesAuth || d.UIAddress == "" {
		return serve("ui", d.UIAddress, web.New(source, d.UIAllowedHosts), d.Log)
	}
	reviewer, err := d.newReviewer()
	if err != nil {
		return nil, fmt.Errorf("Kubernetes client: %w", err)
	}
	page, peers := web.NewShared(source, web.Sharing{Reviewer: reviewer, AllowedHosts: d.UIAllowedHosts, Leader: d.leaderContact, Log: d.Log})
	stopPage, err := serve("ui", d.UIAddress, page, d.Log)
	if err != nil || d.election == nil {
		return stopPage, err
	}
	listener, contact, err := d.listenForPeers()
	if err != nil {
		stopPage()
		return nil, fmt.Errorf("--ui-peer-address: %w", err)
	}
	d.election.Advertise(contact)
	stopPeers := serveOn("ui_peer", listener, peers, d.Log)
	return func() {
		stopPage()
		stopPeers()
	}, nil
}

func (d *daemon) newReviewer() (*access.Reviewer, error) {
	cfg := d.clientConfig()
	authentication, authenticationErr := authenticationv1.NewForConfig(cfg)
	authorization, authorizationErr := authorizationv1.NewForConfig(cfg)
	if err := errors.Join(authenticationErr, authorizationErr); err != nil {
		return nil, err
	}
	return access.New(authentication.TokenReviews(), authorization.SubjectAccessReviews()), nil
}

func (d *daemon) listenForPeers() (listener net.Listener, contact string, err error) {
	address := d.UIPeerAddress
	if address == "" {
		// The page is listening by now, so its address has a port to replace.
		address = d.UIAddress[:strings.LastIndexByte(d.UIAddress, ':')] + ":0"
	}
	apiServer, _, err := rest.DefaultServerUrlFor(d.Kubernetes)
	if err != nil {
		return nil, "", err
	}
	return peer.Listen(address, apiServer)
}

func (d *daemon) leaderContact() (contact string, other bool) {
	if d.election == nil {
		return "", false
	}
	return d.election.Contact()
}
