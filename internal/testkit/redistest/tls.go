package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Authority is a private certificate authority, whose files last as long as its
// test. Make one with [NewAuthority].
type Authority struct {
	// File holds its certificate, as PEM.
	File string

	tb   testing.TB
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority returns an authority that nothing trusts yet.
func NewAuthority(tb testing.TB) *Authority {
	a := &Authority{tb: tb}
	a.cert = &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a.key = a.newKey()
	a.File, _ = a.sign(a.cert, a.key)
	return a
}

// Issue writes a certificate for a host name or an IP address, and its key.
func (a *Authority) Issue(host string) (certFile, keyFile string) {
	cert := &x509.Certificate{Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		cert.DNSNames, cert.IPAddresses = nil, []net.IP{ip}
	}
	return a.sign(cert, a.newKey())
}

func (a *Authority) newKey() *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(a.tb, err)
	return key
}

func (a *Authority) sign(cert *x509.Certificate, key *ecdsa.PrivateKey) (certFile, keyFile string) {
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	signed, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	require.NoError(a.tb, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.tb, err)
	return a.write("CERTIFICATE", signed), a.write("PRIVATE KEY", secret)
}

func (a *Authority) write(kind string, der []byte) (file string) {
	file = filepath.Join(a.tb.TempDir(), "file.pem")
	require.NoError(a.tb, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return file
}

// StartTLS starts a server that also has a TLS port, with a certificate for host.
// There it asks clients for a certificate of the authority.
func (a *Authority) StartTLS(host string, args ...string) (server *Server, tlsPort string) {
	addr, err := FreeAddr()
	require.NoError(a.tb, err)
	certFile, keyFile := a.Issue(host)
	args = append(args, "--tls-port", port(addr), "--tls-replication", "yes",
		"--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", a.File)
	return Start(a.tb, args...), port(addr)
}
