package config

// Egress says how backends are reached.
type Egress struct {
	// CA is PEM. At the top level it adds to the system's roots; on a backend it replaces them.
	CA []byte
}

var egressKind = object("egress",
	optional("ca_file", "A PEM file of certificate authorities to trust.",
		fileKind.then(checkCertificates).unlessOffline(), func(e *Egress) *[]byte { return &e.CA }),
)
