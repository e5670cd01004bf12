package guard

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"waybill/internal/access"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/ledger"
)

const (
	codeLife    = 10 * time.Minute
	maxCodes    = 1000
	sessionLife = 90 * 24 * time.Hour
	sessionKind = "browser-session"
)

// Sessions signs browsers in. A one-time code is traded for a cookie, which the
// ledger remembers across restarts.
type Sessions struct {
	values ledger.Values
	token  string
	tokens *access.Tokens

	mu sync.Mutex
	// codes holds the unused ones, by digest.
	codes map[string]pass
}

// A pass is what a code or a cookie stands for: a token, for a while.
type pass struct {
	Token   string    `json:"token,omitempty"`
	Expires time.Time `json:"expires"`
}

func (p pass) live() bool { return time.Now().Before(p.Expires) }

// readPass returns one that is not live if there is none.
func readPass(value []byte) (p pass) {
	if json.Unmarshal(value, &p) != nil {
		return pass{}
	}
	return p
}

// NewSessions returns sessions that last only while token is the daemon's own.
func NewSessions(values ledger.Values, token string, tokens *access.Tokens) *Sessions {
	return &Sessions{values: values, token: token, tokens: tokens, codes: map[string]pass{}}
}

// NewCode returns a secret that SignIn accepts once, in the place of the token that ctx bears.
func (s *Sessions) NewCode(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.codes, func(_ string, p pass) bool { return !p.live() })
	if len(s.codes) >= maxCodes {
		return "", fault.New(fault.Client, "too-many-logins", "%d login links are waiting to be opened", maxCodes).WithRemedy("wait until they expire, in %s", codeLife)
	}
	code := rand.Text()
	s.codes[s.digest(code)] = pass{access.From(ctx).ID(), time.Now().Add(codeLife)}
	return code, nil
}

// SignIn spends a code and sets the cookie. A browser that is signed in already
// needs no valid code, so an old link in its history still opens the app.
func (s *Sessions) SignIn(w http.ResponseWriter, r *http.Request, code string) error {
	p := s.spend(code)
	_, valid := s.honour(r.Context(), p)
	if token, signedIn := s.signedIn(r); signedIn && (!valid || token.ID() == p.Token) {
		return nil
	}
	if !valid {
		return fault.New(fault.User, "unauthorized", "this login link was used already or has expired").WithRemedy("run `waybill` for a new one")
	}
	if err := s.forgetExpired(r.Context()); err != nil {
		return err
	}
	secret := rand.Text()
	session, _ := json.Marshal(pass{p.Token, time.Now().Add(sessionLife)})
	if err := s.values.SetValue(r.Context(), sessionKind, s.digest(secret), session); err != nil {
		return err
	}
	setCookie(w, r, secret, int(sessionLife.Seconds()))
	return nil
}

// SignOut ends the browser's session.
func (s *Sessions) SignOut(w http.ResponseWriter, r *http.Request) error {
	setCookie(w, r, "", -1)
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		if err := s.values.SetValue(r.Context(), sessionKind, s.digest(cookie.Value), nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sessions) spend(code string) pass {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.codes, s.digest(code))
	return s.codes[s.digest(code)]
}

// honour returns the token of a pass, unless the one has expired or the other is revoked.
func (s *Sessions) honour(ctx context.Context, p pass) (_ *access.Token, valid bool) {
	if !p.live() {
		return nil, false
	}
	token, err := s.tokens.Find(ctx, p.Token)
	return token, err == nil
}

// signedIn reports whether r is the web app calling the API with a live cookie, and whose.
// SameSite counts every port of a host as one site, so Sec-Fetch-Site is what keeps
// out the links and images of other local programs, which carry no Origin.
func (s *Sessions) signedIn(r *http.Request) (*access.Token, bool) {
	if site := header(r, "Sec-Fetch-Site"); !under(r.URL.Path, "/api") || site != "" && site != "same-origin" && site != "none" {
		return nil, false
	}
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		session, _ := s.values.Value(r.Context(), sessionKind, s.digest(cookie.Value)) // In doubt there is none.
		if token, valid := s.honour(r.Context(), readPass(session)); valid {
			return token, true
		}
	}
	return nil, false
}

func (s *Sessions) forgetExpired(ctx context.Context) error {
	sessions, err := s.values.Values(ctx, sessionKind)
	for key, session := range sessions {
		if err == nil && !readPass(session).live() {
			err = s.values.SetValue(ctx, sessionKind, key, nil)
		}
	}
	return err
}

// digest is what is kept of a secret: of no use to a reader of the ledger, and void
// once the token changes.
func (s *Sessions) digest(secret string) string {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte(secret))
	return hex.EncodeToString(mac.Sum(nil))
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: value, Path: "/api", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: contract.Secure(r),
	})
}

// cookieName holds the port, because browsers share cookies among the ports of a
// host, and two daemons would sign each other out.
func cookieName(r *http.Request) string { return "waybill" + (&url.URL{Host: r.Host}).Port() }
