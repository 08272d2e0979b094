package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/valyala/fasthttp"
)

// serveBare is the ceiling: one map lookup, and no parsing, checks or metrics.
func serveBare(address, file string) error {
	var answers map[string]string
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &answers); err != nil {
		return err
	}
	server := &fasthttp.Server{NoDefaultServerHeader: true, Handler: func(ctx *fasthttp.RequestCtx) {
		body, ok := answers[string(ctx.Request.Header.RequestURI())]
		if !ok {
			ctx.SetStatusCode(http.StatusNotFound)
		}
		ctx.SetContentType(contentType)
		ctx.SetBodyString(body)
	}}
	return server.ListenAndServe(address)
}

// A peer is a server to compare with.
type peer struct {
	name string
	// configure returns the text of the peer's one file, and its command.
	configure func(l *lab, at placement) (config string, command []string, err error)
}

type placement struct {
	address, upstream, file string
	requests                []request
}

var (
	bare    = peer{"bare fasthttp", configureBare}
	nginx   = peer{"nginx", configureNginx}
	varnish = peer{"Varnish", configureVarnish}
)

func configureBare(l *lab, at placement) (string, []string, error) {
	answers := map[string]string{}
	for _, r := range at.requests {
		got, err := r.send(l.ctx, at.upstream)
		if err != nil {
			return "", nil, err
		}
		answers[r.uri] = got.body
	}
	encoded, _ := json.Marshal(answers)
	self, err := os.Executable()
	return string(encoded), []string{self, "-bare", at.address, at.file}, err
}

// nginx logs nothing, keeps its connections, and keeps every cached file open.
const nginxConfig = `
daemon off;
worker_processes 1;
worker_rlimit_nofile 4096;
pid nginx.pid;
events {}
http {
	access_log off;
	keepalive_requests 1000000000;
	open_file_cache max=2000 inactive=1h;
	open_file_cache_valid 1h;
	client_body_temp_path nginx-temp;
	proxy_temp_path nginx-temp;
	fastcgi_temp_path nginx-temp;
	uwsgi_temp_path nginx-temp;
	scgi_temp_path nginx-temp;
	proxy_cache_path nginx-cache keys_zone=schemas:1m inactive=1h;
	server {
		listen %s;
		location / {
			proxy_pass %s;
			proxy_cache schemas;
			proxy_cache_valid 200 1h;
		}
	}
}
`

func configureNginx(l *lab, at placement) (string, []string, error) {
	return fmt.Sprintf(nginxConfig, at.address, at.upstream), []string{"nginx", "-p", l.dir, "-e", "stderr", "-c", at.file}, nil
}

// Varnish takes a thread for each busy connection, so its one worker is one pool on one core.
func configureVarnish(l *lab, at placement) (string, []string, error) {
	return fmt.Sprintf("vcl 4.1;\nbackend registry { .host = %q; }\n", strings.TrimPrefix(at.upstream, "http://")), []string{
		"varnishd", "-j", "none", "-F", "-T", "none", "-n", l.path("varnish"), "-a", at.address, "-f", at.file,
		"-s", "malloc,64m", "-t", "3600", "-p", "thread_pools=1", "-p", "thread_pool_min=64",
	}, nil
}

// startPeer starts a peer on the server's core, and fills its cache.
func (l *lab) startPeer(p peer, requests []request) (*contender, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	registry := l.listen(l.registry)
	at := placement{free.Addr().String(), registry.url, l.path(p.name + ".conf"), requests}
	config, command, err := p.configure(l, at)
	if free.Close(); err != nil {
		return nil, err
	}
	if err := os.WriteFile(at.file, []byte(config), 0o600); err != nil {
		return nil, err
	}
	c := &contender{name: p.name, url: "http://" + at.address, requests: requests}
	if c.server, err = l.start(l.serverCore, command...); err != nil {
		return nil, err
	}
	if err := c.server.await(func() bool { return l.verify(c.url, "", requests[0]) == nil }); err != nil {
		return nil, err
	}
	if err := l.verify(c.url, "", requests...); err != nil {
		return nil, err
	}
	filled := registry.requests.Load()
	c.confirm = func(int64) error {
		if missed := registry.requests.Load() - filled; missed > 0 {
			return fmt.Errorf("%d requests missed its cache", missed)
		}
		return nil
	}
	return c, nil
}

// versionOf returns the first version number that a program prints.
func (l *lab) versionOf(command ...string) string {
	text, _ := l.output(command...) // a failure shows as no version
	return regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(text)
}
