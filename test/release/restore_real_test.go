//go:build external

package release_test

import (
	"flag"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/schemacar/schemacar/test/harness"
)

var (
	drillURLs     = flag.String("urls", "", "two empty scratch registries of one make, with a comma between them")
	drillLauncher = flag.String("launcher", "", "a program that runs an empty registry on the loopback port in its argument, until SIGTERM")
	drillPort     = flag.Int("port", 18081, "the launcher's port")
	drillSeed     = flag.Uint64("seed", 1, "chooses where the restore is killed; 0 for nowhere")
)

func TestRealRestoreDrill(t *testing.T) {
	urls, stop := strings.Split(*drillURLs, ","), func() {}
	if (len(urls) == 2) == (*drillLauncher != "") {
		t.Fatal("name the registries: make test-restore URLS=FIRST,SECOND, or make test-restore LAUNCHER=PROGRAM")
	}
	t.Cleanup(func() { stop() })
	runDrill(t, func() (url string) {
		if *drillLauncher == "" {
			url, urls = urls[0], urls[1:]
			return url
		}
		stop()
		server := exec.Command(*drillLauncher, strconv.Itoa(*drillPort))
		harness.Must(0, server.Start())
		stop = func() {
			_ = server.Process.Signal(syscall.SIGTERM) // it may have ended
			_ = server.Wait()
		}
		url = "http://127.0.0.1:" + strconv.Itoa(*drillPort)
		for client, began := harness.NewClient(t, url), time.Now(); time.Since(began) < 5*harness.Patience; time.Sleep(200 * time.Millisecond) {
			if listed, _ := client.Try(http.MethodGet, "/subjects", ""); listed.Status == http.StatusOK {
				return url
			}
		}
		t.Fatalf("nothing answers at %s", url)
		return ""
	}, *drillSeed)
}
