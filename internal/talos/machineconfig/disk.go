package machineconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"go.yaml.in/yaml/v3"
)

// installDisk is the conditions that pick the install disk, the same for a path, a selector and 1.14's expression.
// It is empty where they pick whichever disk Talos is on.
func installDisk(node *yaml.Node, moved bool) string {
	match := text(node, "match")
	if !moved {
		match = diskMatch(node)
	}
	parsed, problems := celenv.DiskLocator().Parse(match)
	if match == "" || problems.Err() != nil {
		return match
	}
	terms := slices.DeleteFunc(conditions(parsed.NativeRep().Expr()), func(term string) bool {
		return slices.Contains(selectorConditions, term) || term == "system_disk"
	})
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " && ")
}

// selectorConditions are those that Talos adds to every legacy selector.
var selectorConditions = []string{`disk.transport != ""`, "!disk.readonly", "!disk.cdrom"}

var (
	diskSize  = regexp.MustCompile(`^\s*([<>=]*)\s*(.*?)\s*$`)
	diskTypes = map[string]string{"nvme": `disk.transport == "nvme"`, "sd": `disk.transport == "mmc"`, "hdd": "disk.rotational", "ssd": "!disk.rotational"}
)

// diskMatch writes an install section as the expression that Talos makes of it. The selector has priority over the path.
func diskMatch(install *yaml.Node) string {
	var terms []string
	for key, value := range entries(canonical("", get(install, "diskSelector"), typed)) {
		switch key.Value {
		case "type":
			terms = append(terms, cmp.Or(diskTypes[value.Value], value.Value))
		case "size":
			parts := diskSize.FindStringSubmatch(strings.Join(strings.Fields(value.Value), " "))
			size, _ := humanize.ParseBytes(parts[2])
			terms = append(terms, fmt.Sprintf("disk.size %s %du", cmp.Or(parts[1], "=="), size))
		default:
			terms = append(terms, fmt.Sprintf("glob(%q, disk.%s)", value.Value, strings.Replace(key.Value, "busPath", "bus_path", 1)))
		}
	}
	if disk := text(install, "disk"); len(terms) == 0 && disk != "" {
		return fmt.Sprintf("disk.dev_path == %q", disk)
	}
	return strings.Join(terms, " && ")
}

var comparisons = map[string]struct{ sign, mirrored string }{
	operators.Equals: {"==", "=="}, operators.NotEquals: {"!=", "!="}, operators.Less: {"<", ">"},
	operators.LessEquals: {"<=", ">="}, operators.Greater: {">", "<"}, operators.GreaterEquals: {">=", "<="},
}

// conditions takes an expression apart at each &&, and writes the parts in one way.
func conditions(e ast.Expr) []string {
	call := e.AsCall()
	if e.Kind() != ast.CallKind || len(call.Args()) != 2 {
		return []string{operand(e)}
	}
	if call.FunctionName() == operators.LogicalAnd {
		return append(conditions(call.Args()[0]), conditions(call.Args()[1])...)
	}
	left, right := operand(call.Args()[0]), operand(call.Args()[1])
	comparison, compares := comparisons[call.FunctionName()]
	switch {
	case call.FunctionName() == "glob" && !strings.Contains(left, "*"):
		return []string{right + " == " + left}
	case call.FunctionName() == operators.In && right == "disk.symlinks":
		return []string{"disk.dev_path == " + left}
	case compares && strings.HasPrefix(right, "disk."):
		return []string{right + " " + comparison.mirrored + " " + left}
	case compares:
		return []string{left + " " + comparison.sign + " " + right}
	}
	return []string{operand(e)}
}

// operand works out a size such as 100u * GB.
func operand(e ast.Expr) string {
	written, err := parser.Unparse(e, nil)
	if err != nil {
		// A macro cannot be written back, so it stands for itself.
		return fmt.Sprint(ast.ExprToProto(e))
	}
	env := celenv.DiskLocator()
	if checked, problems := env.Compile(written); problems.Err() == nil && checked.OutputType().IsExactType(cel.UintType) {
		if program, err := env.Program(checked); err == nil {
			if size, _, err := program.Eval(cel.NoVars()); err == nil {
				return fmt.Sprint(size.Value())
			}
		}
	}
	return written
}
