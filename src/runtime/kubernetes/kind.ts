import type { RuntimeKind } from '../set-up.js';

function commands(): Promise<typeof import('./commands.js')> {
  return import('./commands.js');
}

export const KUBERNETES: RuntimeKind = {
  name: 'kubernetes',
  title: 'Kubernetes',
  recordedAs: 'kubernetes',
  hasPods: true,
  options: [
    { name: 'context', value: 'name', finds: true, help: 'of your kubeconfig; the current one is never used' },
    {
      name: 'namespace',
      value: 'name',
      finds: true,
      help: 'an empty one to work in (default: a new one for each cluster)',
    },
    { name: 'hostImage', value: 'ref', help: 'an image with nftables, for the network faults' },
    { name: 'podsLike', value: 'file', help: 'make the pods like those of your RabbitmqCluster or StatefulSet' },
    { name: 'storageClass', value: 'name', help: "for each broker's claim" },
    { name: 'resources', value: 'list', help: "each broker's requests and limits, such as cpu=2,memory=4Gi" },
    { name: 'nodeSelector', value: 'list', help: 'labels that the machines must have, such as pool=lab' },
  ],
  async access(given) {
    const choice = (await import('./choice.js')).kubernetesChoice(given);
    return {
      image: choice.pods.image,
      open: async (setUp) => (await commands()).openKubernetes(choice, setUp),
      find: async (setUp) => (await commands()).findKubernetes(choice, setUp),
      clear: async (request) => (await commands()).clearKubernetes(choice, request),
      diagnose: async (_, setUp) => (await commands()).diagnoseKubernetes(choice, setUp),
    };
  },
};
