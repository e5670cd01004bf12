package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"waybill/internal/config"
	"waybill/internal/fault"
)

// A port is where the daemon listens.
type port struct {
	net.Listener
	// url is how this machine reaches the daemon.
	url string
	// hosts are the names by which others may.
	hosts       []string
	tls         *tls.Config
	certificate []byte
}

func (d *daemon) listen() (*port, error) {
	settings := d.Config.Current()
	address := cmp.Or(d.Listen, settings.Listen)
	host, number, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fault.New(fault.User, "bad-listen", "%q is not an address to listen on", address).WithRemedy("write it as HOST:PORT, such as %s", config.DefaultListen)
	}
	host = cmp.Or(host, "127.0.0.1") // Every interface must be asked for by name.
	p := &port{hosts: []string{host}}
	if err := p.secure(settings.TLS); err != nil {
		return nil, err
	}
	if p.Listener, err = net.Listen("tcp", net.JoinHostPort(host, number)); err != nil && d.Listen == "" && address == config.DefaultListen {
		// Another user or data folder has it. Commands learn the port from the folder.
		d.Logger.Warn("the default address is taken, so a free port is used", "address", address, "fix", `choose a lasting one with "listen" in the config file`)
		p.Listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fault.New(fault.User, "cannot-listen", "cannot listen on %s", address).WithEvidence("%v", err).WithRemedy("choose another address with --listen")
	}
	bound, _ := p.Addr().(*net.TCPAddr)
	p.locate(bound)
	if !bound.IP.IsLoopback() && p.tls == nil {
		d.Logger.Warn("the token and all traffic cross the network in the clear", "fix", `set "tls" in the config file, or put a TLS proxy in front`)
	}
	return p, nil
}

func (p *port) secure(files config.TLS) error {
	if files.CertFile == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	if err != nil {
		return fault.New(fault.User, "bad-certificate", "the certificate and key under \"tls\" cannot be used").WithEvidence("%v", err)
	}
	p.tls, p.certificate = &tls.Config{Certificates: []tls.Certificate{pair}}, pair.Certificate[0]
	p.hosts = append(p.hosts, pair.Leaf.DNSNames...)
	return nil
}

func (p *port) locate(bound *net.TCPAddr) {
	scheme, ip := "http://", bound.IP
	if p.tls != nil {
		scheme = "https://"
	}
	if ip.IsUnspecified() {
		ip = net.IPv4(127, 0, 0, 1)
	}
	p.url = scheme + net.JoinHostPort(ip.String(), strconv.Itoa(bound.Port))
	if name, err := os.Hostname(); err == nil && !bound.IP.IsLoopback() {
		p.hosts = append(p.hosts, name)
	}
}

// lastWords is how long requests get to finish once the work behind them has ended.
const lastWords = time.Second

type server struct {
	http.Server
	// ended is closed once err says why serving has ended.
	ended chan struct{}
	err   error
}

// serve sets no timeout on a request, since a call may rightly take hours. If
// serving fails, failed is called.
func (p *port) serve(handler http.Handler, logger *slog.Logger, failed func()) *server {
	s := &server{ended: make(chan struct{}), Server: http.Server{
		Handler:           lingering(handler),
		TLSConfig:         p.tls,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       15 * time.Minute,
		MaxHeaderBytes:    256 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		Protocols:         new(http.Protocols),
	}}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		defer failed()
		defer close(s.ended)
		if p.tls != nil {
			s.err = s.ServeTLS(p.Listener, "", "")
		} else {
			s.err = s.Serve(p.Listener)
		}
	}()
	return s
}

// failure says why serving has ended by itself, if it has.
func (s *server) failure() error {
	select {
	case <-s.ended:
		return s.err
	default:
		return nil
	}
}

// close takes no more requests, runs the steps that end the work behind those under
// way, and then drops whatever is left.
func (s *server) close(steps ...func()) {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Shutdown(ctx); errors.Is(err, context.Canceled) {
			_ = s.Close()
		}
	}()
	for _, step := range steps {
		step()
	}
	defer time.AfterFunc(lastWords, giveUp).Stop()
	<-done
	<-s.ended
}
