package executor

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// CertificateVariable brings an executor a certificate that its commands must trust.
const CertificateVariable = "CHELA_GATEWAY_CERTIFICATE"

// offerListener opens the proxy's port in the sandbox's own network, and hands it to the daemon
// with the stream's first byte. Where sockets are barred the byte goes alone, and there is no network.
func offerListener(stream io.Writer, confined bool) error {
	socket, ok := stream.(syscall.Conn)
	if !ok {
		return nil
	}
	var rights []byte
	if confined { // else the network may be the host's
		if file := listen(); file != nil {
			defer file.Close()
			rights = unix.UnixRights(int(file.Fd()))
		}
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var sent error
	return errors.Join(raw.Control(func(fd uintptr) { sent = unix.Sendmsg(int(fd), []byte{0}, rights, nil, 0) }), sent)
}

func listen() *os.File {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil
	}
	defer listener.Close()
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		_ = os.Setenv(name, "http://"+listener.Addr().String())
	}
	_, _ = os.Unsetenv("no_proxy"), os.Unsetenv("NO_PROXY") // an image may set them
	trustCertificate()
	file, _ := listener.File()
	return file
}

func trustCertificate() {
	const path = "/tmp/.chela-certificates.pem"
	certificate := os.Getenv(CertificateVariable)
	if _ = os.Unsetenv(CertificateVariable); certificate == "" {
		return
	}
	debian, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	fedora, _ := os.ReadFile("/etc/pki/tls/certs/ca-bundle.crt")
	if os.WriteFile(path, []byte(certificate+string(debian)+string(fedora)), 0o444) == nil {
		for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"} {
			_ = os.Setenv(name, path)
		}
	}
}

// takeListener is the daemon's side of offerListener. No command has run yet.
func takeListener(stream io.Reader) (net.Listener, error) {
	socket, ok := stream.(syscall.Conn)
	if !ok {
		return nil, nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	control, size := make([]byte, unix.CmsgSpace(4)), 0
	var failure error
	err = raw.Read(func(fd uintptr) bool {
		_, size, _, _, failure = unix.Recvmsg(int(fd), []byte{0}, control, closeOnExec)
		return !errors.Is(failure, unix.EAGAIN) && !errors.Is(failure, unix.EINTR)
	})
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	if err = errors.Join(err, failure); err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "gateway")
	defer file.Close()
	return net.FileListener(file)
}
