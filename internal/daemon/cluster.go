package daemon

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"waybill/internal/access"
	"waybill/internal/contract"
	"waybill/internal/daemon/home"
	"waybill/internal/dispatch"
	"waybill/internal/fault"
	"waybill/internal/upstream/oauth"
)

const (
	// leaveTime is how long a node that stops tries to say so. Otherwise the others
	// learn it from Temporal.
	leaveTime = 2 * time.Second
	// maxLoginBody bounds what is passed on for someone who has shown no token yet.
	maxLoginBody = 64 << 10
)

// joinHomes lets the other nodes pass requests to this one. It returns the first and
// the last step of stopping.
func (d *daemon) joinHomes(ctx context.Context, port *port, suspect func(context.Context, string)) (leave, finish func(), err error) {
	address, err := d.advertised(ctx, port)
	if err != nil {
		return nil, nil, err
	}
	scheme, _, _ := strings.Cut(port.url, ":")
	self := home.Node{ID: d.dispatcher.Node, URL: scheme + "://" + address, Certificate: port.certificate}
	if d.homes, err = home.Join(ctx, home.Options{Values: d.store, Self: self, Suspect: suspect, Logger: d.Logger}); err != nil {
		return nil, nil, err
	}
	var left time.Time
	leave = func() {
		left = time.Now()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTime)
		defer cancel()
		if err := d.homes.Leave(ctx); err != nil {
			d.Logger.Warn("could not tell the other nodes that this one is leaving", "error", err)
		}
	}
	return leave, func() {
		ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), left.Add(dispatch.DrainGrace))
		defer cancel()
		d.homes.Close(ctx)
	}, nil
}

// advertised returns the HOST:PORT at which other nodes reach this one. Of several
// interfaces, it takes the one that leads to Temporal, which they all reach.
func (d *daemon) advertised(ctx context.Context, port *port) (string, error) {
	if d.Advertise != "" {
		if u, err := url.Parse("//" + d.Advertise); err != nil || u.Host != d.Advertise || u.Hostname() == "" || u.Port() == "" {
			return "", fault.New(fault.User, "bad-advertise", "%q is not an address to advertise", d.Advertise).WithRemedy("write it as HOST:PORT")
		}
		return d.Advertise, nil
	}
	bound, _ := port.Addr().(*net.TCPAddr)
	if !bound.IP.IsUnspecified() {
		return bound.String(), nil
	}
	route, err := new(net.Dialer).DialContext(ctx, "udp", d.Temporal) // This sends nothing.
	if err != nil {
		return "", fault.New(fault.User, "bad-advertise", "this node's own address cannot be found").WithEvidence("%v", err).WithRemedy("give it with --advertise")
	}
	defer route.Close()
	local, _ := route.LocalAddr().(*net.UDPAddr)
	return net.JoinHostPort(local.IP.String(), strconv.Itoa(bound.Port)), nil
}

// atHome returns the gateway that open makes. In a cluster, all that is done with one
// token is done on one node, since any of it may be a re-send of the rest.
func (d *daemon) atHome(open func(confirm func(context.Context) error) home.Door) home.Door {
	if d.homes == nil {
		return open(nil)
	}
	key := func(r *http.Request) string { return "gateway@" + access.From(r.Context()).ID() }
	return d.homes.Door(key, func(term *home.Term) home.Door { return open(term.Confirm) })
}

// loginsAtHome has one node of a cluster serve every step of every login, to Waybill
// or to a server. The last step bears no token by which to tell whose it is.
func (d *daemon) loginsAtHome(all http.Handler) http.Handler {
	if d.homes == nil {
		return all
	}
	routed := http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.homes.Route(w, r, "logins") != nil {
			all.ServeHTTP(w, r)
		}
	}), maxLoginBody)
	logins := http.NewServeMux()
	for _, pattern := range []string{
		contract.CreateLogin.Pattern(), contract.SignIn.Pattern(), contract.LogIn.Pattern(), contract.AwaitLogin.Pattern(), "GET " + oauth.CallbackPath,
	} {
		logins.Handle(pattern, routed)
	}
	// A mux would redirect a path that is not clean, and one with a token may not be.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler, pattern := logins.Handler(r)
		if pattern == "" {
			handler = all
		}
		handler.ServeHTTP(w, r)
	})
}
