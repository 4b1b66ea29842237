field kubelet; "$(program kubelet)" --version | cut -d' ' -f2
