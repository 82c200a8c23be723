package config

// LoadOffline is Load for a command that calls no backend. It leaves every key and certificate unread and empty.
func LoadOffline(path string) (*Config, error) {
	r := newReader(path)
	r.offline = true
	return r.load()
}

// unlessOffline marks a kind that needs what only a serving machine has.
func (k kind[T]) unlessOffline() kind[T] {
	read := k.read
	k.read = func(v *value, into *T) {
		if v.offline {
			v.broken = true // Keeps later steps from checking what was never read. The section around it stays sound.
			return
		}
		read(v, into)
	}
	return k
}
