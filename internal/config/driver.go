package config

import (
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// Driver says how a pool's replicas are started and stopped. With neither Command nor Kubernetes it is manual.
// It holds no secret, and is saved with the replicas so that they can be stopped after their pool has left the file.
type Driver struct {
	Command    *CommandDriver    `json:"command,omitempty"`
	Kubernetes *KubernetesDriver `json:"kubernetes,omitempty"`
	// Endpoints are a manual pool's addresses, by deployment, beside those that are registered.
	Endpoints map[string][]string `json:"-"`
	// Health is the path at which a replica answers 200 once it can serve.
	Health string `json:"health"`
	// ReadyTimeout is how long a replica may take to start, and LostAfter how long a ready one may fail.
	ReadyTimeout time.Duration `json:"ready_timeout"`
	LostAfter    time.Duration `json:"lost_after"`
	// DrainTimeout is how long a replica that takes no more requests may spend on those it has.
	DrainTimeout time.Duration `json:"drain_timeout"`
}

// Name is manual, command or kubernetes.
func (d Driver) Name() string {
	switch {
	case d.Command != nil:
		return "command"
	case d.Kubernetes != nil:
		return "kubernetes"
	}
	return "manual"
}

// CommandDriver holds programs with their arguments.
type CommandDriver struct {
	Start []string `json:"start"`
	Stop  []string `json:"stop"`
	List  []string `json:"list,omitempty"`
	// Folder is the config file's, in which they run.
	Folder string `json:"folder"`
}

// KubernetesDriver names a Deployment in a cluster.
type KubernetesDriver struct {
	// Kubeconfig is an absolute path. With neither it nor Context, the cluster is the one that xds runs in.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Workload   string `json:"workload"`
	Port       int    `json:"port"`
	// Address is pod or node: whose IP address Envoy connects to.
	Address string `json:"address"`
}

const deploymentMark = "{deployment}"

// WorkloadOf names the Kubernetes Deployment that runs one of our deployments.
func (k KubernetesDriver) WorkloadOf(deployment string) string {
	return strings.ReplaceAll(k.Workload, deploymentMark, deployment)
}

var driverKind = shortOrLong(
	convert(enum("driver", []string{"manual", "kubernetes", "command"}), nameDriver),
	object("driver",
		optional("command", "Starts and stops each replica with your own commands.",
			pointerTo(commandDriverKind), func(d *Driver) **CommandDriver { return &d.Command }),
		optional("kubernetes", "Scales a Deployment in this pool's cluster.",
			pointerTo(kubernetesDriverKind), func(d *Driver) **KubernetesDriver { return &d.Kubernetes }),
		optional("endpoints", "The host:port of each replica that you run yourself, by deployment.",
			mapOf(plainNames, listOf(scalar("host:port", ofType("string"), ParseReplicaAddress))),
			func(d *Driver) *map[string][]string { return &d.Endpoints }),
		optional("health", "The path at which a replica answers 200 once it can serve.",
			checkedText("a path such as /health", checkHealthPath).orElse("/health"), func(d *Driver) *string { return &d.Health }),
		optional("ready_timeout", "How long a replica may take to become ready before it is planned elsewhere.",
			durationKind.orElse("20m"), func(d *Driver) *time.Duration { return &d.ReadyTimeout }),
		optional("lost_after", "How long a replica that was ready may fail before it is replaced.",
			durationKind.orElse("1m"), func(d *Driver) *time.Duration { return &d.LostAfter }),
		optional("drain_timeout", "How long a replica may spend finishing its requests before it is stopped.",
			durationKind.orElse("30m"), func(d *Driver) *time.Duration { return &d.DrainTimeout }),
	).then(func(v *value, _ *Driver) {
		if v.has("command") && v.has("kubernetes") || v.has("endpoints") && (v.has("command") || v.has("kubernetes")) {
			v.failf("a pool has one driver; keep only one of command, kubernetes and endpoints")
		}
	}),
)

func nameDriver(v *value, name string, into *Driver) {
	switch name {
	case "kubernetes":
		defaults := kubernetesDriverKind.fresh()
		into.Kubernetes = &defaults
	case "command":
		v.failf("needs its commands; write {command: {start: ./start, stop: ./stop}}")
	}
}

func checkHealthPath(path string) error {
	if _, err := url.ParseRequestURI(path); err != nil || !strings.HasPrefix(path, "/") {
		return errExpected
	}
	return nil
}

var commandDriverKind = object("command",
	required("start", "Starts one replica, prints its host:port as the last line, and exits.",
		argvKind, func(c *CommandDriver) *[]string { return &c.Start }),
	required("stop", "Stops one replica. It must succeed for a replica that is already gone.",
		argvKind, func(c *CommandDriver) *[]string { return &c.Stop }),
	optional("list", "Prints a line for each replica that runs: its deployment, its name and its host:port.",
		argvKind, func(c *CommandDriver) *[]string { return &c.List }),
).then(func(v *value, c *CommandDriver) { c.Folder = v.folder })

// argvKind is a program and its arguments as a list, or one line for the shell.
var argvKind = listOf(anyText("a command")).notEmpty("write a command").then(func(v *value, argv *[]string) {
	if v.node.Kind == yaml.ScalarNode && !v.broken {
		*argv = []string{"/bin/sh", "-c", (*argv)[0]}
	}
})

var kubernetesDriverKind = object("kubernetes",
	optional("kubeconfig", "The kubeconfig file. Unset, it is $KUBECONFIG or ~/.kube/config.",
		anyText("a file name"), func(k *KubernetesDriver) *string { return &k.Kubeconfig }),
	optional("context", "The context in the kubeconfig. With neither this nor kubeconfig, the cluster is the one that xds runs in.",
		anyText("a context's name"), func(k *KubernetesDriver) *string { return &k.Context }),
	optional("namespace", "The workload's namespace. Unset, it is the context's.",
		checkedText("a namespace", checkKubernetesName), func(k *KubernetesDriver) *string { return &k.Namespace }),
	optional("workload", "The name of the Kubernetes Deployment to scale. {deployment} stands for the deployment's name.",
		checkedText("a Deployment's name, in quotes if it starts with {", func(name string) error {
			return checkKubernetesName(strings.ReplaceAll(name, deploymentMark, "x"))
		}).orElse(deploymentMark), func(k *KubernetesDriver) *string { return &k.Workload }),
	optional("port", "The port on which a replica serves.",
		integer(1, 65535).orElse(8000), func(k *KubernetesDriver) *int { return &k.Port }),
	optional("address", "Whose IP address Envoy connects to: the pod's, or its node's for a pod with a hostPort.",
		enum("address", []string{"pod", "node"}).orElse("pod"), func(k *KubernetesDriver) *string { return &k.Address }),
).then(func(v *value, k *KubernetesDriver) {
	if k.Kubeconfig != "" && !filepath.IsAbs(k.Kubeconfig) {
		k.Kubeconfig = filepath.Join(v.folder, k.Kubeconfig)
	}
})

var kubernetesName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

func checkKubernetesName(name string) error {
	if !kubernetesName.MatchString(name) {
		return errors.New(`a Kubernetes name has only lower-case letters, digits, "-" and ".", and starts and ends with a letter or digit`)
	}
	return nil
}
