// Package proxytest runs nginx and Caddy on the configs in the manual, on loopback.
package proxytest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Addresses replace those in the manual. Each is a host and a port.
type Addresses struct{ Listen, Weir, Upstream string }

// Config returns the block of docs/forward-auth.md that is in a language, such as nginx.
func Config(page, language string, a Addresses) (string, error) {
	text, err := os.ReadFile(page)
	if err != nil {
		return "", err
	}
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(text)
	if block == nil {
		return "", errors.New(page + " has no block of " + language)
	}
	host, port, _ := strings.Cut(a.Listen, ":")
	return strings.NewReplacer(
		"127.0.0.1:7073", a.Weir, "127.0.0.1:3000", a.Upstream,
		"listen 8080", "listen "+a.Listen, ":8080 {", ":"+port+" {\n\tbind "+host,
	).Replace(string(block[1])), nil
}

// Nginx returns the command for the inside of an http block. It is one process, which
// keeps its files in dir.
func Nginx(dir, http string) (*exec.Cmd, error) {
	config := "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}\nhttp { access_log off;\n"
	for _, module := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += fmt.Sprintf("%s_temp_path %[1]s;\n", module)
	}
	file := filepath.Join(dir, "nginx.conf")
	return exec.Command("nginx", "-p", dir, "-c", file), os.WriteFile(file, []byte(config+http+"}\n"), 0o600)
}

// Caddy returns the command for a Caddyfile's sites. It keeps its files in dir.
func Caddy(dir, sites string) (*exec.Cmd, error) {
	file := filepath.Join(dir, "Caddyfile")
	cmd := exec.Command("caddy", "run", "--config", file)
	cmd.Env = []string{"HOME=" + dir}
	return cmd, os.WriteFile(file, []byte("{\n\tadmin off\n}\n"+sites), 0o600)
}
