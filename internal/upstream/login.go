package upstream

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/fault"
	"waybill/internal/mcpwire"
	"waybill/internal/upstream/oauth"
)

// loginPoll is how often a call that waits for a login looks whether another process has one.
const loginPoll = 5 * time.Second

// newAccount returns nil for a server that is not logged in to. A credential in the
// config comes first: its refusal is no reason to start a login.
func (p *Pool) newAccount(cfg *config.Server) *oauth.Account {
	e, err := Endpoint(cfg)
	if cfg.URL == "" || cfg.OAuth.Disabled || err != nil || e.Header.Get("Authorization") != "" {
		return nil
	}
	u, err := url.Parse(cfg.URL)
	if err != nil || u.User != nil {
		return nil
	}
	t := e.HTTP.Transport.(*http.Transport)
	t.DisableKeepAlives = true
	// A server on the internet must not steer discovery into this machine's networks.
	// Behind a proxy, the proxy decides what can be reached.
	if proxy, _ := t.Proxy(&http.Request{URL: u}); proxy == nil {
		t.Proxy, t.DialContext = nil, dialLike(u.Hostname())
	}
	return oauth.NewAccount(cfg, p.values, &http.Client{Transport: t, Timeout: 30 * time.Second})
}

// dialLike dials any address if host is a private one, and else only public ones.
func dialLike(host string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		dialer := newDialer()
		if own, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host); len(own) == 0 || slices.ContainsFunc(own, isPublic) {
			dialer.Control = refusePrivate
		}
		return dialer.DialContext(ctx, network, address)
	}
}

// A ticket is what a request's refusal is judged by: when it began, and with which token.
type ticket struct {
	account *oauth.Account
	began   time.Time
	serial  int64
}

func (s *Server) ticket(ctx context.Context) ticket {
	account := s.account.Load()
	if account == nil {
		return ticket{}
	}
	return ticket{account, time.Now(), account.Serial(ctx)}
}

// judge returns err as it stands once the account has had its say. renewed reports
// that there is a new token to try at once.
func (t ticket) judge(ctx context.Context, err error) (renewed bool, _ error) {
	if t.account == nil {
		return false, err
	}
	if err == nil {
		t.account.Accepted()
	}
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Fault.Code != mcpwire.FaultUnauthorized || e.MayHaveRun {
		return false, err
	}
	if f := t.account.Refused(ctx, t.began, t.serial, e); f != nil {
		return false, &Error{Fault: f, Status: e.Status}
	}
	f := fault.New(fault.Server, mcpwire.FaultUnauthorized, "the server refused a token, which has been renewed").WithEvidence("%s", e.Fault.Evidence)
	return true, &Error{Fault: f, Resend: true, Status: e.Status}
}

// withToken runs one of the supervisor's steps, again if a renewed token may help.
func (s *Server) withToken(ctx context.Context, step func() error) error {
	for resends := 0; ; resends++ {
		t := s.ticket(ctx)
		s.tried.Store(t.serial)
		if renewed, err := t.judge(ctx, step()); !renewed || resends == maxResends {
			return err
		}
	}
}

// A hold keeps the calls of one tool back until there is a newer token than it was refused with.
type hold struct {
	ticket
	fault *fault.Fault
}

func (s *Server) hold(tool string, h hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds[tool] = h
	s.become(s.state, s.fault)
}

// awaitLogin returns once no hold is on the tool.
func (s *Server) awaitLogin(ctx context.Context, tool string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for h, held := s.holds[tool]; held && s.ctx.Err() == nil; h, held = s.holds[tool] {
		if h.account.RenewedSince(ctx, h.serial) {
			s.releaseHolds()
			break
		}
		poll, cancel := context.WithTimeout(ctx, loginPoll)
		_ = s.await(poll)
		if cancel(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// releaseHolds lets the calls that wait for a login try again. The lock is held.
func (s *Server) releaseHolds() {
	clear(s.holds)
	if s.fault != nil && s.fault.Code == oauth.FaultLoginRequired {
		s.state, s.fault = contract.ServerStarting, nil
		s.nudge()
	}
	s.become(s.state, s.fault)
}

// loginFault says why the server needs a login, if it does. The lock is held.
func (s *Server) loginFault() *fault.Fault {
	if s.fault != nil && s.fault.Code == oauth.FaultLoginRequired && s.inUse(s.tried.Load()) {
		return s.fault
	}
	for _, h := range s.holds {
		if s.inUse(h.serial) {
			return h.fault
		}
	}
	return nil
}

// inUse reports whether no login has replaced the token of this serial.
func (s *Server) inUse(serial int64) bool { return s.ticket(s.ctx).serial == serial }

// Account returns the server's OAuth account, or a fault if it can have none.
func (s *Server) Account() (*oauth.Account, error) {
	if f := s.unusable(); f != nil {
		return nil, f
	}
	if account := s.account.Load(); account != nil {
		return account, nil
	}
	return nil, fault.New(fault.User, oauth.FaultLoginFailed, "server %q has no login", s.name).
		WithRemedy(`only a server with a "url", no credential of its own and no "oauth": false has one`)
}

// refusals are the faults that a new login may cure.
var refusals = []string{oauth.FaultLoginRequired, oauth.FaultRefreshFailed, mcpwire.FaultUnauthorized}

// LogIn begins a login, as oauth.Account.LogIn does, and returns the page to open.
// When it succeeds, the calls that wait for it go on.
func (s *Server) LogIn(ctx context.Context, redirect string) (page string, err error) {
	account, err := s.Account()
	if err != nil {
		return "", err
	}
	// The server's refusal says where to log in.
	_, err = s.ready(ctx, false)
	if e, _ := errors.AsType[*Error](err); err != nil && (e == nil || !slices.Contains(refusals, e.Fault.Code)) {
		return "", err
	}
	login, err := account.LogIn(s.ctx, redirect)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.workers.Go(func() {
			if login.Wait(s.ctx) == nil {
				s.pool.loggedIn(account)
			}
		})
	}
	return login.URL, nil
}

func (p *Pool) loggedIn(account *oauth.Account) {
	for _, s := range p.all() {
		if s.account.Load() == account {
			s.mu.Lock()
			s.releaseHolds()
			s.nudge()
			s.mu.Unlock()
		}
	}
}

// LogOut forgets the server's tokens, and ends the sessions that were opened with them.
func (s *Server) LogOut(ctx context.Context) error {
	account, err := s.Account()
	if err == nil {
		err = account.LogOut(ctx)
	}
	if err == nil {
		s.pool.loggedOut(account)
	}
	return err
}

func (p *Pool) loggedOut(account *oauth.Account) {
	for _, instance := range p.all() {
		if instance.account.Load() == account {
			instance.Restart()
		}
	}
}

// LoginCallback is the handler to serve at oauth.CallbackPath.
func (p *Pool) LoginCallback() http.Handler {
	return oauth.Callback(func() (accounts []*oauth.Account) {
		for _, pool := range p.withOthers() {
			for _, s := range pool.current().servers {
				if account := s.account.Load(); account != nil {
					accounts = append(accounts, account)
				}
			}
		}
		return accounts
	})
}
