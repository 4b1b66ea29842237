import * as hop from "@hop-cluster/hop";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();

const checks: hop.types.input.CheckArgs[] = [
    { name: "site", http: { url: config.require("siteUrl") } },
    { name: "pod-network", network: { within: "10s" } },
];

const talos = new hop.TalosVersion("talos", {
    targetVersion: config.require("talosVersion"),
    rollout: { order: hop.Order.WorkersFirst, maxUnavailable: 2 },
    checks,
});

// `planned` orders the hops, and has each preview judged against the versions before it.
const cilium = new hop.CiliumChart("cilium", {
    targetVersion: config.require("ciliumVersion"),
    planned: { talos: talos.targetVersion },
    checks,
});

const kubernetes = new hop.KubernetesVersion("kubernetes", {
    targetVersion: config.require("kubeVersion"),
    planned: { talos: talos.targetVersion, cilium: cilium.targetVersion },
    checks,
});

export const kubeVersion = kubernetes.currentVersion;
export const routeToNewest = hop.planRouteOutput({}).text;
