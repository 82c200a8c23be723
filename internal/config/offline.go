package config

// Offline is a config for a command that calls no backend, and so works without the keys and certificates.
type Offline struct {
	*Config
	// Unpriced lists, by model, the backends of the targets that state no price.
	Unpriced map[string][]string
}

// LoadOffline is Load, but leaves every key and certificate unread and empty.
func LoadOffline(path string) (*Offline, error) {
	r := newReader(path)
	r.offline = true
	cfg, err := r.load()
	if err != nil {
		return nil, err
	}
	unpriced := map[string][]string{}
	for _, model := range r.top.field("models").each() {
		for i, target := range model.field("targets").each() {
			if !target.has("price") {
				unpriced[model.label] = append(unpriced[model.label], cfg.Models[model.label].Targets[i].Backend)
			}
		}
	}
	return &Offline{cfg, unpriced}, nil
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
