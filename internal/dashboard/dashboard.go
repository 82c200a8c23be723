// Package dashboard serves the operator's web page. The page holds no data: it reads the admin API from the browser.
package dashboard

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed web
var web embed.FS

// policy lets the page load only its own files, and turn no text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Register serves the page at /, and its files under /dashboard/. With demo, the page shows the demo's buttons.
func Register(mux *http.ServeMux, demo bool) {
	files, _ := fs.Glob(web, "web/*") // The pattern is sound, and what is embedded can be read.
	for _, file := range files {
		name := path.Base(file)
		content, _ := web.ReadFile(file)
		pattern := "GET /dashboard/" + name
		if name == "index.html" {
			pattern = "GET /{$}"
			if demo {
				content = bytes.Replace(content, []byte("<body>"), []byte("<body data-demo>"), 1)
			}
		}
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			// A cached module of one release must never meet those of the next.
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
		})
	}
}
