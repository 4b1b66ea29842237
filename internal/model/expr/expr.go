// Package expr compiles and evaluates the CEL of object checks and of the catalog's gates.
//
// An expression is compiled when it is read, so that a mistake stops a preview and not a hop.
package expr

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
)

// Input holds the variables. A check sees only Object.
type Input struct {
	Object map[string]any
	// Pods are those in the object's namespace that have not finished.
	Pods []Pod
	// Node is the one that is being drained, if any.
	Node  string
	Nodes []string
	// Booted holds the nodes that have just come up.
	Booted map[string]time.Time
	// Related holds further objects, by resource.
	Related map[string][]map[string]any
	// Addresses are those of all nodes.
	Addresses []string
	// Config is cilium-config.
	Config map[string]string
}

// Pod is what a gate knows of a pod.
type Pod struct {
	Name   string            `cel:"name"`
	Node   string            `cel:"node"`
	Labels map[string]string `cel:"labels"`
	// Ready is never left over from before a reboot.
	Ready bool `cel:"ready"`
	// Stuck is true of a pod that no other node can take.
	Stuck bool `cel:"stuck"`
}

var (
	checkEnv = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(
			cel.Variable("object", cel.MapType(cel.StringType, cel.DynType)),
			cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Lists(), ext.Bindings(),
		)
	})
	gateEnv = sync.OnceValues(func() (*cel.Env, error) {
		env, err := checkEnv()
		if err != nil {
			return nil, err
		}
		return env.Extend(
			ext.NativeTypes(reflect.TypeFor[Pod](), ext.ParseStructTags(true)),
			cel.Variable("pods", cel.ListType(cel.ObjectType("expr.Pod"))),
			cel.Variable("node", cel.StringType),
			cel.Variable("nodes", cel.ListType(cel.StringType)),
			cel.Variable("addresses", cel.ListType(cel.StringType)),
			cel.Variable("config", cel.MapType(cel.StringType, cel.StringType)),
			cel.Variable("booted", cel.MapType(cel.StringType, cel.TimestampType)),
			cel.Variable("related", cel.MapType(cel.StringType, cel.ListType(cel.DynType))),
		)
	})
)

// Expression yields a T. The zero Expression yields the zero T.
type Expression[T bool | string | []string] struct{ program cel.Program }

// Check compiles an operator's condition on `object`.
func Check(text string) (Expression[bool], error) { return compile[bool](checkEnv, text) }

// UnmarshalText compiles an expression of the catalog.
func (e *Expression[T]) UnmarshalText(text []byte) (err error) {
	*e, err = compile[T](gateEnv, string(text))
	return err
}

func compile[T bool | string | []string](environment func() (*cel.Env, error), text string) (e Expression[T], err error) {
	env, err := environment()
	if err != nil {
		return e, err
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return e, fmt.Errorf("CEL at %d:%d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	want := cel.ListType(cel.StringType)
	switch any(*new(T)).(type) {
	case bool:
		want = cel.BoolType
	case string:
		want = cel.StringType
	}
	if got := tree.OutputType(); !got.IsAssignableType(want) {
		return e, fmt.Errorf("the CEL yields %s, and must yield %s", got, want)
	}
	e.program, err = env.Program(tree)
	return e, err
}

// IsZero reports whether there is no expression.
func (e Expression[T]) IsZero() bool { return e.program == nil }

// Eval runs the expression.
func (e Expression[T]) Eval(in Input) (result T, err error) {
	if e.IsZero() {
		return result, nil
	}
	value, _, err := e.program.Eval(map[string]any{
		"object": in.Object, "pods": in.Pods, "node": in.Node, "nodes": in.Nodes, "booted": in.Booted, "related": in.Related,
		"addresses": in.Addresses, "config": in.Config,
	})
	if err != nil {
		return result, err
	}
	native, err := value.ConvertToNative(reflect.TypeFor[T]())
	result, ok := native.(T)
	if err != nil || !ok {
		return result, errors.New("it yields a " + value.Type().TypeName() + " and not a " + reflect.TypeFor[T]().String())
	}
	return result, nil
}
