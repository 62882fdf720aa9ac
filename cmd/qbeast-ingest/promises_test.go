package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

// goAPI lists what the top-level packages export.
func goAPI(t *testing.T, source string) (api []string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(source, "*", "*.go"))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		for _, declaration := range file.Decls {
			for _, line := range declared(declaration) {
				api = append(api, "go "+file.Name.Name+"."+line)
			}
		}
	}
	return api
}

func declared(declaration ast.Decl) (lines []string) {
	if f, ok := declaration.(*ast.FuncDecl); ok {
		if f.Recv == nil {
			return []string{f.Name.Name + " " + typeText(f.Type)}
		} else if receiver := typeText(f.Recv.List[0].Type); ast.IsExported(strings.TrimPrefix(receiver, "*")) {
			return []string{"(" + receiver + ")." + f.Name.Name + " " + typeText(f.Type)}
		}
		return nil
	}
	for _, spec := range declaration.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				lines = append(lines, name.Name)
			}
		case *ast.TypeSpec:
			s, isStruct := spec.Type.(*ast.StructType)
			if !isStruct { // An interface that gains a method breaks its implementations, so it is one line.
				lines = append(lines, spec.Name.Name+" "+typeText(spec.Type))
				continue
			}
			lines = append(lines, spec.Name.Name+" struct")
			for _, field := range s.Fields.List {
				for _, name := range field.Names {
					lines = append(lines, spec.Name.Name+"."+name.Name+" "+typeText(field.Type))
				}
			}
		}
	}
	return lines
}

// typeText leaves out the names of parameters, which no caller depends on.
func typeText(expression ast.Expr) string {
	for node := range ast.Preorder(expression) {
		f, ok := node.(*ast.FuncType)
		if !ok {
			continue
		}
		for _, fields := range []*ast.FieldList{f.Params, cmp.Or(f.Results, &ast.FieldList{})} {
			var unnamed []*ast.Field
			for _, field := range fields.List {
				unnamed = append(unnamed, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(len(field.Names), 1))...)
			}
			fields.List = unnamed
		}
	}
	return types.ExprString(expression)
}

var (
	commandsSection = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagLine        = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)( \S)?`)
)

// commandsAndFlags reads the help of a command and those under it. It notes which flags take a value.
func commandsAndFlags(t *testing.T, run runner, command ...string) (lines []string) {
	t.Helper()
	help, name := run.output(t, append(command, "--help")...), strings.Join(append([]string{program}, command...), " ")
	_, flags, _ := strings.Cut(help, "\nFlags:")
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		lines = append(lines, "command "+name+" "+match[1]+strings.Repeat(" VALUE", min(len(match[2]), 1)))
	}
	if section := commandsSection.FindStringSubmatch(help); section != nil {
		for line := range strings.Lines(section[1]) {
			lines = append(lines, commandsAndFlags(t, run, append(slices.Clone(command), strings.Fields(line)[0])...)...)
		}
	}
	return lines
}

// configKeys lists each with its default.
func configKeys(t *testing.T, run runner) (lines []string) {
	t.Helper()
	var root yaml.Node
	printed := run.output(t, "config", "print", "--brokers", "b", "--topic", "t", "--table", "t", "--memory-limit", "1GiB", "--set", "hooks.h.url=http://h")
	if err := yaml.Unmarshal([]byte(printed), &root); err != nil {
		t.Fatal(err)
	}
	var walk func(string, *yaml.Node)
	walk = func(name string, node *yaml.Node) {
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode {
				walk(name, child)
			} else if i%2 == 1 {
				walk(name+"."+node.Content[i-1].Value, child)
			}
		}
		if node.Kind == yaml.ScalarNode {
			lines = append(lines, strings.TrimSpace("key "+name[1:]+" "+node.Value))
		}
	}
	walk("", &root)
	return lines
}

var (
	servingAddress = regexp.MustCompile(`address=(\S+)`)
	series         = regexp.MustCompile(`(?m)^(?:# TYPE )?qbeast_ingest_(?:\S+\}|\S+ [a-z]+$)`)
)

// routesAndMetrics asks a running daemon.
func routesAndMetrics(t *testing.T, run runner) (lines []string) {
	t.Helper()
	k := brokertest.Start(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	log, logged := io.Pipe()
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		defer logged.Close()
		run(ctx, io.Discard, logged, "run", "--brokers", k.Address, "--topic", brokertest.Topic, "--table", filepath.Join(t.TempDir(), "events"),
			"--columns-to-index", "seq", "--listen", "127.0.0.1:0", "--set", "profiling=true", "--set", "hooks.h.url=http://127.0.0.1:1")
	})
	first, err := bufio.NewReader(log).ReadString('\n')
	k.Must(err)
	running.Go(func() { _, _ = io.Copy(io.Discard, log) })

	for _, route := range []string{"/", "/healthz", "/readyz", "/metrics", "/debug/pprof/"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+servingAddress.FindStringSubmatch(first)[1]+route, nil)
		k.Must(err)
		response, err := http.DefaultClient.Do(request)
		k.Must(err)
		body, err := io.ReadAll(response.Body)
		k.Must(errors.Join(err, response.Body.Close()))
		if response.StatusCode != http.StatusNotFound {
			lines = append(lines, "route "+route)
		}
		for _, name := range series.FindAllString(string(body), -1) {
			lines = append(lines, "metric "+strings.TrimPrefix(name, "# TYPE "))
		}
	}
	return lines
}
