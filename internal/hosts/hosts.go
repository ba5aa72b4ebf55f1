// Package hosts names places on the network, and tells the public ones from the rest.
package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Host is a name or an address, in one spelling, and a port. Port 0 stands for those of the web.
type Host struct {
	Name string
	Port int
}

// Parse reads "name", "name:port" or a web address.
func Parse(text string) (Host, error) {
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return Host{}, fmt.Errorf("%.100q is no host: write it like example.org or 127.0.0.1:8080", strings.TrimPrefix(text, "//"))
	}
	return Of(parsed)
}

// Of returns the host of an address.
func Of(address *url.URL) (Host, error) {
	port, err := strconv.ParseUint(cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme], "0"), 10, 16)
	h := Host{strings.TrimSuffix(address.Hostname(), "."), int(port)}
	if ip, notIP := netip.ParseAddr(h.Name); notIP == nil {
		h.Name = ip.Unmap().WithZone("").String()
	} else {
		var invalid error
		h.Name, invalid = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true)).ToASCII(h.Name)
		h.Name = strings.TrimRight(h.Name, ".") // a full-width one has only now become a dot
		if err = errors.Join(err, invalid); strings.Trim(h.Name, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return Host{}, fmt.Errorf("%.100q is no host: write it like example.org or 127.0.0.1:8080", address.Host)
	}
	return h, nil
}

// String leaves out a port of the web's, so that a host which is allowed for one is for both.
func (h Host) String() string {
	if h.onWeb() {
		return h.Name
	}
	return net.JoinHostPort(h.Name, strconv.Itoa(h.Port))
}

// Authority is the host as it stands in an address with a scheme.
func (h Host) Authority(scheme string) string {
	return strings.TrimSuffix(net.JoinHostPort(h.Name, strconv.Itoa(h.Port)), map[string]string{"http": ":80", "https": ":443"}[scheme])
}

func (h Host) onWeb() bool { return h.Port == 0 || h.Port == 80 || h.Port == 443 }

// Address returns the address that the name is, if it is one or is localhost.
func (h Host) Address() (netip.Addr, bool) {
	if h.Name == "localhost" {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	address, err := netip.ParseAddr(h.Name)
	return address, err == nil
}

// Pattern is an entry of a list of hosts: a host, all below a domain, or a range of addresses.
type Pattern struct {
	Host
	below bool
	block netip.Prefix
}

// ParsePattern reads a host, "*.example.org" or "192.168.1.0/24".
func ParsePattern(text string) (p Pattern, err error) {
	if p.block, err = netip.ParsePrefix(text); err == nil {
		return p, nil
	}
	if _, rest, _ := strings.Cut(text, "://"); strings.Contains(strings.TrimSuffix(cmp.Or(rest, text), "/"), "/") {
		return p, fmt.Errorf("%.100q has a path, but only whole hosts can be allowed: leave it out", text)
	}
	text, p.below = strings.CutPrefix(text, "*.")
	p.Host, err = Parse(text)
	return p, err
}

// Patterns reads a list that ParsePattern has taken.
func Patterns(texts []string) (all []Pattern) {
	for _, text := range texts {
		if p, err := ParsePattern(text); err == nil {
			all = append(all, p)
		}
	}
	return all
}

// Match reports whether any pattern covers a host.
func Match(patterns []Pattern, h Host) bool {
	address, isAddress := h.Address()
	return slices.ContainsFunc(patterns, func(p Pattern) bool {
		listed, _ := p.Address()
		switch {
		case p.block.IsValid():
			return isAddress && p.block.Contains(address)
		case p.Port != h.Port && (p.Port != 0 || !h.onWeb()):
			return false
		case p.below:
			return strings.HasSuffix(h.Name, "."+p.Name)
		}
		return p.Name == h.Name || isAddress && listed == address
	})
}

// Private reports whether an address is this machine's, or in a network that is not the internet.
func Private(address netip.Addr) bool {
	address = address.Unmap().WithZone("") // no range contains an address with a zone
	if !address.IsGlobalUnicast() || address.IsPrivate() {
		return true
	}
	// Shared and reserved ranges, Azure's host, and IPv6 addresses that stand for any IPv4 one.
	for _, block := range []string{"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "168.63.129.16/32", "::/96", "64:ff9b:1::/48", "2002::/16", "2001::/32", "fec0::/10"} {
		if netip.MustParsePrefix(block).Contains(address) {
			return true
		}
	}
	if bytes := address.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(address) {
		return Private(netip.AddrFrom4([4]byte(bytes[12:])))
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && (network.IP.Equal(address.AsSlice()) || address.Is6() && network.Contains(address.AsSlice()))
	})
}
