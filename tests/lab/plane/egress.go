package plane

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

// Router says what answers at an address inside the cluster: a node, a pod or a Service. It returns nil if
// nothing does.
type Router = func(addr netip.AddrPort) http.Handler

// Route adds a router for the connections that the API server makes. It is asked again for every request, so a
// backend that has gone stops answering on open connections too. TLS ends in the plane, with a certificate from CA.
func (p *Plane) Route(router Router) (remove func()) { return p.egress.routers.Add(router) }

// egress is the far end of the API server's tunnels. It serves them in this process and never dials.
type egress struct {
	socket  string
	routers Registry[Router]
	tls     *tls.Config
	conns   connSet
}

func (p *Plane) startEgress(context.Context) error {
	// An abstract socket leaves no file behind, and its name fits however deep the lab's folder lies.
	e := &egress{socket: "@hop-lab-" + rand.Text()}
	e.tls = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		cert, err := parsePair(p.ca.issueServer(cmp.Or(hello.ServerName, "lab")))
		return &cert, err
	}}
	listener, err := net.Listen("unix", e.socket)
	if err != nil {
		return err
	}
	p.egress = e
	p.onClose(func() {
		listener.Close()
		e.conns.drop()
	})
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			go e.tunnel(e.conns.add(c))
		}
	}()
	return nil
}

func (e *egress) route(target string) http.Handler {
	addr, err := netip.ParseAddrPort(target)
	if err != nil {
		return nil
	}
	for _, router := range e.routers.All() {
		if handler := router(addr); handler != nil {
			return handler
		}
	}
	return nil
}

func (e *egress) tunnel(c net.Conn) {
	reader := bufio.NewReader(c)
	connect, err := http.ReadRequest(reader)
	if err != nil || e.route(connect.RequestURI) == nil {
		_, _ = io.WriteString(c, "HTTP/1.1 503 connection refused\r\nContent-Length: 0\r\n\r\n")
		c.Close()
		return
	}
	_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")

	const tlsHandshake = 0x16
	c = bufferedConn{c, reader}
	if first, err := reader.Peek(1); err == nil && first[0] == tlsHandshake {
		c = tls.Server(c, e.tls)
	}
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler := e.route(connect.RequestURI)
			if handler == nil {
				panic(http.ErrAbortHandler)
			}
			handler.ServeHTTP(w, r)
		}),
	}
	_ = server.Serve(&singleListener{conn: c})
}

type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

// singleListener hands one connection to an http.Server, which goes on serving it after Serve has returned.
type singleListener struct {
	conn net.Conn
	once sync.Once
}

func (l *singleListener) Accept() (c net.Conn, err error) {
	err = net.ErrClosed
	l.once.Do(func() { c, err = l.conn, nil })
	return c, err
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
