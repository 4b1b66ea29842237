apiVersion: v2
name: [[ .Name ]]
description: A stand-in for any add-on. It does nothing.
version: [[ .Version ]]
appVersion: v[[ .Version ]]
