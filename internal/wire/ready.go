package wire

// ReadyPath is where a gateway's own listener says whether it can serve.
const ReadyPath = "/ready"
