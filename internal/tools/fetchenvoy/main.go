// Command fetchenvoy prints the path of an Envoy for the Makefile, and downloads one if need be.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"tradewind/envoy"
)

func main() {
	oldest := flag.Bool("oldest", false, "use Envoy "+envoy.OldestVersion+", whatever else is installed")
	flag.Parse()
	path, err := fetch(*oldest)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(path)
}

func fetch(oldest bool) (path string, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if oldest {
		path, err = envoy.Download(ctx, envoy.OldestVersion, os.Stderr)
	} else {
		path, err = envoy.Find(ctx, true, os.Stderr)
	}
	if err != nil {
		return "", err
	}
	// Each package's tests run in its own directory.
	return filepath.Abs(path)
}
