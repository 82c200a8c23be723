package config

const redacted = "[redacted]"

// Secret is text that must not be printed by accident. Convert it to a string where the value is needed.
type Secret string

func (Secret) String() string { return redacted }

// GoString covers %#v.
func (Secret) GoString() string { return redacted }

// MarshalText covers JSON and structured logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
