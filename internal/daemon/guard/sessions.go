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

	mu sync.Mutex
	// codes holds when each unused code expires, by its digest.
	codes map[string]time.Time
}

// NewSessions returns sessions that last only while token is the owner's.
func NewSessions(values ledger.Values, token string) *Sessions {
	return &Sessions{values: values, token: token, codes: map[string]time.Time{}}
}

// NewCode returns a secret that SignIn accepts once.
func (s *Sessions) NewCode() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.codes, func(_ string, expires time.Time) bool { return time.Now().After(expires) })
	if len(s.codes) >= maxCodes {
		return "", fault.New(fault.Client, "too-many-logins", "%d login links are waiting to be opened", maxCodes).WithRemedy("wait until they expire, in %s", codeLife)
	}
	code := rand.Text()
	s.codes[s.digest(code)] = time.Now().Add(codeLife)
	return code, nil
}

// SignIn spends a code and sets the cookie. A browser that is signed in already
// needs no valid code, so an old link in its history still opens the app.
func (s *Sessions) SignIn(w http.ResponseWriter, r *http.Request, code string) error {
	valid := s.spend(code)
	if s.signedIn(r) {
		return nil
	}
	if !valid {
		return fault.New(fault.User, "unauthorized", "this login link was used already or has expired").WithRemedy("run `waybill` for a new one")
	}
	if err := s.forgetExpired(r.Context()); err != nil {
		return err
	}
	secret := rand.Text()
	expires, _ := time.Now().Add(sessionLife).MarshalText()
	if err := s.values.SetValue(r.Context(), sessionKind, s.digest(secret), expires); err != nil {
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

func (s *Sessions) spend(code string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.codes, s.digest(code))
	return time.Now().Before(s.codes[s.digest(code)])
}

// signedIn reports whether r is the web app calling the API with a live cookie.
// SameSite counts every port of a host as one site, so Sec-Fetch-Site is what keeps
// out the links and images of other local programs, which carry no Origin.
func (s *Sessions) signedIn(r *http.Request) bool {
	if site := header(r, "Sec-Fetch-Site"); !under(r.URL.Path, "/api") || site != "" && site != "same-origin" && site != "none" {
		return false
	}
	for _, cookie := range r.CookiesNamed(cookieName(r)) {
		if expires, err := s.values.Value(r.Context(), sessionKind, s.digest(cookie.Value)); err == nil && isLive(expires) {
			return true
		}
	}
	return false
}

func (s *Sessions) forgetExpired(ctx context.Context) error {
	sessions, err := s.values.Values(ctx, sessionKind)
	for key, expires := range sessions {
		if err == nil && !isLive(expires) {
			err = s.values.SetValue(ctx, sessionKind, key, nil)
		}
	}
	return err
}

func isLive(expires []byte) bool {
	var at time.Time
	return at.UnmarshalText(expires) == nil && time.Now().Before(at)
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
