package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// maxOutput is how much of a page or of a command's output is searched.
const maxOutput = 4 << 20

func (g Gates) checkObjects(ctx context.Context, check *policy.ObjectCheck) error {
	condition, err := expr.Check(check.Expression)
	if err != nil {
		return err
	}
	objects, err := g.listChecked(ctx, check)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		return fmt.Errorf("no %s matches", check.Kind)
	}
	var failing []string
	for _, object := range objects {
		holds, err := condition.Eval(expr.Input{Object: object.Object})
		switch {
		case err != nil && object.GetKind() == "Secret":
			return fmt.Errorf("the expression cannot be evaluated on %s", objectName(object))
		case err != nil:
			return fmt.Errorf("the expression cannot be evaluated on %s (%w)", objectName(object), err)
		case !holds:
			failing = append(failing, objectName(object))
		}
	}
	if len(failing) > 0 {
		return failsFor{fmt.Errorf("the expression is false of %s", spelling.Some(failing, 3, ", ")), failing}
	}
	return nil
}

func (g Gates) listChecked(ctx context.Context, check *policy.ObjectCheck) ([]unstructured.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(check.APIVersion, check.Kind)
	mapping, err := g.Kube.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		// The hop itself may have added the kind.
		g.Kube.Mapper.Reset()
		mapping, err = g.Kube.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	}
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster serves no %s in %s", check.Kind, check.APIVersion)
	} else if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{LabelSelector: check.Selector}
	if check.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", check.Name).String()
	}
	if check.Namespace != "" && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, fmt.Errorf("a %s has no namespace", check.Kind)
	}
	return kube.List[unstructured.Unstructured](ctx, g.Kube.Dynamic.Resource(mapping.Resource).Namespace(check.Namespace).List, options)
}

func (g Gates) checkNodeFile(ctx context.Context, check *policy.NodeFileCheck, node cluster.Node) error {
	content, err := g.Machines.ReadFile(ctx, node.Address, check.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s has no %s", node.Name, check.Path)
	case err != nil:
		return fmt.Errorf("reading %s on %s: %s", check.Path, node.Name, err.Error())
	}
	return compareFile(check, node.Name, strings.TrimSpace(string(content)))
}

// compareFile quotes only kernel settings. Any other file may hold a secret.
func compareFile(check *policy.NodeFileCheck, node, content string) error {
	const shortSetting = 64
	setting := len(content) <= shortSetting && slices.ContainsFunc([]string{"/proc/sys/", "/sys/"}, func(folder string) bool {
		return strings.HasPrefix(path.Clean(check.Path), folder)
	})
	switch differs := check.Equals != nil && content != strings.TrimSpace(*check.Equals); {
	case differs && setting:
		return fmt.Errorf("%s on %s is %q, and should be %q", check.Path, node, content, *check.Equals)
	case differs:
		return fmt.Errorf("%s on %s has other content", check.Path, node)
	case !strings.Contains(content, strings.TrimSpace(check.Contains)):
		return fmt.Errorf("%s on %s lacks the expected text", check.Path, node)
	}
	return nil
}

// checkHTTP never quotes the URL or the page, which may hold a token.
func checkHTTP(ctx context.Context, check *policy.HTTPCheck) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, check.URL, nil)
	if err != nil {
		return errors.New("the URL is malformed")
	}
	// A connection that is kept would go on reaching the pod that it reached before.
	request.Close = true
	want := cmp.Or(check.Status, http.StatusOK)
	var client http.Client
	if want/100 == 3 {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if withURL := (*url.Error)(nil); errors.As(err, &withURL) {
		err = withURL.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		return fmt.Errorf("the status is %d, and should be %d", response.StatusCode, want)
	}
	if check.Contains == "" {
		return nil
	}
	page, err := io.ReadAll(io.LimitReader(response.Body, maxOutput))
	if err == nil && !strings.Contains(string(page), check.Contains) {
		return errors.New("the page lacks the expected text")
	}
	return err
}
