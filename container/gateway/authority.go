package gateway

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// authority vouches for the hosts of secrets, to the owner's sandbox alone. Its key is never stored.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority() *authority {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // none of this can fail
	template := template("Chela's gateway", 20*365*24*time.Hour)
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
	encoded, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certificate, _ := x509.ParseCertificate(encoded)
	return &authority{certificate, key}
}

func template(name string, lasts time.Duration) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lasts), BasicConstraintsValid: true}
}

func (a *authority) issue(name string) (tls.Certificate, error) {
	leaf := template("A host of a secret", 24*time.Hour)
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(name); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
	} else {
		leaf.DNSNames = []string{name}
	}
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	encoded, err := x509.CreateCertificate(rand.Reader, leaf, a.certificate, key.Public(), a.key)
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key}, err
}

// Certificate returns, as PEM, what a workspace's sandbox must trust, if anything.
func (g *Gateway) Certificate(sandbox string) string {
	if !g.HasKeys(sandbox) || g.secrets == nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.authority().certificate.Raw}))
}
