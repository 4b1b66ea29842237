import * as hop from "@hop-cluster/hop";
import * as pulumi from "@pulumi/pulumi";
import * as talos from "@pulumiverse/talos";

const config = new pulumi.Config();
const clusterName = config.require("clusterName");
const address = config.require("address");

// The versions that the cluster was built with. They never change: a new one would generate another config.
const talosInstallVersion = config.require("talosInstallVersion");
const kubeInstallVersion = config.require("kubeInstallVersion");

// pulumi-talos builds the cluster, as it did before hop.

// Keep the inputs that your Secrets has: a lower talosVersion replaces the cluster's keys.
const secrets = new talos.machine.Secrets("secrets", {}, { protect: true, ignoreChanges: ["talosVersion"] });

const rendered = talos.machine.getConfigurationOutput({
    clusterName,
    clusterEndpoint: `https://${address}:6443`,
    machineType: "controlplane",
    machineSecrets: secrets.machineSecrets,
    talosVersion: talosInstallVersion,
    kubernetesVersion: kubeInstallVersion,
    configPatches: config.getObject<string[]>("configPatches"),
});

// The rendered config lacks these, so hop needs them too.
const nodePatches = config.getObject<string[]>("nodePatches") ?? [];

// This applies the first config only. A later apply would put the first image tags back, and downgrade Kubernetes.
const firstConfig = new talos.machine.ConfigurationApply("cp-1", {
    node: address,
    clientConfiguration: secrets.clientConfiguration,
    machineConfigurationInput: rendered.machineConfiguration,
    configPatches: nodePatches,
}, { ignoreChanges: ["machineConfigurationInput", "configPatches", "clientConfiguration"] });

const bootstrap = new talos.machine.Bootstrap("bootstrap", {
    node: address,
    clientConfiguration: secrets.clientConfiguration,
}, { dependsOn: [firstConfig] });

// hop takes it from there.

const provider = new hop.Provider("cluster", {
    talosconfig: talos.client.getConfigurationOutput({
        clusterName,
        clientConfiguration: secrets.clientConfiguration,
        endpoints: [address],
    }).talosConfig,
});

const machineConfig = new hop.MachineConfig("machine-config", {
    configs: { controlplane: rendered.machineConfiguration },
    nodePatches: { [address]: nodePatches },
}, { provider, dependsOn: [bootstrap] });

const talosVersion = new hop.TalosVersion("talos", {
    targetVersion: config.require("talosVersion"),
    installVersion: talosInstallVersion,
}, { provider, dependsOn: [machineConfig] });

new hop.KubernetesVersion("kubernetes", {
    targetVersion: config.require("kubeVersion"),
    planned: { talos: talosVersion.targetVersion },
}, { provider });
