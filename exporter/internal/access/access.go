// Package access asks the API server who a bearer token's holder is, and in
// which namespaces they may list Events. It remembers answers briefly. A review
// that fails is an error, never a permission.
package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// Life is how long a token or a right still works here after it was taken away.
	Life = 30 * time.Second
	// sweptDenialLife is longer, because most namespaces are denied to most
	// callers, and asking about each again is nearly all of the cost.
	sweptDenialLife = 2 * time.Minute

	maxCallers   = 4096
	maxDecisions = 65536

	// Reviews under way are bounded, so that callers cannot use up the
	// exporter's share of the API server. One request takes only a part.
	maxTokenReviews   = 8
	maxAccessReviews  = 32
	reviewsPerRequest = 8
	reviewTimeout     = 10 * time.Second
)

// ErrUnknownToken says that the API server does not accept a token.
var ErrUnknownToken = errors.New("the cluster does not accept this token; it may have expired")

// Client creates one kind of review. client-go's typed clients implement it.
type Client[Review any] interface {
	Create(context.Context, *Review, metav1.CreateOptions) (*Review, error)
}

// Reviewer is safe for concurrent use.
type Reviewer struct {
	tokens     Client[authenticationv1.TokenReview]
	rights     Client[authorizationv1.SubjectAccessReview]
	tokenSlots *semaphore.Weighted
	rightSlots *semaphore.Weighted
	// callers is keyed by a token's hash. It holds no refusals, so that bad tokens cannot push good ones out.
	callers   *cache.LRUExpireCache
	decisions *cache.LRUExpireCache
}

// New returns a Reviewer that remembers nothing yet.
func New(tokens Client[authenticationv1.TokenReview], rights Client[authorizationv1.SubjectAccessReview]) *Reviewer {
	return &Reviewer{
		tokens: tokens, tokenSlots: semaphore.NewWeighted(maxTokenReviews), callers: cache.NewLRUExpireCache(maxCallers),
		rights: rights, rightSlots: semaphore.NewWeighted(maxAccessReviews), decisions: cache.NewLRUExpireCache(maxDecisions),
	}
}

// Caller is someone whom the API server knows.
type Caller struct {
	reviewer *Reviewer
	user     authenticationv1.UserInfo
	// id is a hash of all that an authorizer sees of the user.
	id [sha256.Size]byte
}

// Name returns the caller's user name.
func (c *Caller) Name() string { return c.user.Username }

// Authenticate returns a token's holder, or ErrUnknownToken.
func (r *Reviewer) Authenticate(ctx context.Context, token string) (*Caller, error) {
	key := sha256.Sum256([]byte(token))
	if known, ok := r.callers.Get(key); ok {
		return known.(*Caller), nil
	}
	review, err := create(ctx, r.tokens, r.tokenSlots, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}})
	if err != nil {
		return nil, fmt.Errorf("TokenReview: %w", err)
	}
	if !review.Status.Authenticated {
		return nil, ErrUnknownToken
	}
	user, err := json.Marshal(review.Status.User)
	if err != nil {
		return nil, err
	}
	caller := &Caller{reviewer: r, user: review.Status.User, id: sha256.Sum256(user)}
	r.callers.Add(key, caller, Life)
	return caller, nil
}

// MayList reports whether the caller may list Events in a namespace. The empty one stands for all.
func (c *Caller) MayList(ctx context.Context, namespace string) (bool, error) {
	if d, ok := c.recall(namespace); ok && time.Since(d.at) < Life {
		return d.allowed, nil
	}
	return c.review(ctx, namespace)
}

// Among returns those of the namespaces in which the caller may list Events.
func (c *Caller) Among(ctx context.Context, namespaces []string) ([]string, error) {
	allowed := make([]bool, len(namespaces))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(reviewsPerRequest)
	for i, namespace := range namespaces {
		if d, ok := c.recall(namespace); ok {
			allowed[i] = d.allowed
			continue
		}
		reviews.Go(func() (err error) {
			allowed[i], err = c.review(ctx, namespace)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	var chosen []string
	for i, namespace := range namespaces {
		if allowed[i] {
			chosen = append(chosen, namespace)
		}
	}
	return chosen, nil
}

type question struct {
	caller    [sha256.Size]byte
	namespace string
}

type decision struct {
	allowed bool
	at      time.Time
}

func (c *Caller) recall(namespace string) (decision, bool) {
	known, ok := c.reviewer.decisions.Get(question{c.id, namespace})
	if !ok {
		return decision{}, false
	}
	return known.(decision), true
}

func (c *Caller) review(ctx context.Context, namespace string) (bool, error) {
	extra := make(map[string]authorizationv1.ExtraValue, len(c.user.Extra))
	for key, values := range c.user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	r := c.reviewer
	review, err := create(ctx, r.rights, r.rightSlots, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: c.user.Username, UID: c.user.UID, Groups: c.user.Groups, Extra: extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Version: "v1", Resource: "events"},
	}})
	if err != nil {
		return false, fmt.Errorf("SubjectAccessReview: %w", err)
	}
	allowed := review.Status.Allowed
	life := sweptDenialLife
	if allowed {
		life = Life
	}
	r.decisions.Add(question{c.id, namespace}, decision{allowed, time.Now()}, life)
	return allowed, nil
}

func create[Review any](ctx context.Context, client Client[Review], slots *semaphore.Weighted, review *Review) (*Review, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	if err := slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer slots.Release(1)
	return client.Create(ctx, review, metav1.CreateOptions{})
}
