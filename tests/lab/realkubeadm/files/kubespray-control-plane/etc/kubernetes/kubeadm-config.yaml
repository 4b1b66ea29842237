{{template "init.yaml" .}}
