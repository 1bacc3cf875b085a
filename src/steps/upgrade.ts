import { rebuild } from '../cluster/containers.js';
import { EnvironmentError } from '../errors.js';
import { isVersion } from '../plan/versions.js';
import { together } from '../wait.js';
import { watchBoots } from './failures.js';
import { canBecomeReady, injectEach } from './inject.js';
import type { Handlers } from './lab.js';
import { resolve } from './targets.js';

export const upgrades: Handlers<'upgrade'> = {
  async upgrade(lab, { number, args, bootFails }) {
    const { cluster } = lab;
    const { ref: image, id } = cluster.plan.images.upgrades?.[args.to] ?? {};
    if (image === undefined) throw new EnvironmentError(`there is no image for RabbitMQ ${args.to}`);
    const named = await resolve(lab, args.node, ['running', 'down']);
    const imageIds = await together(named.map((node) => node.imageId()));
    const nodes = named.filter((_, index) => imageIds[index] !== id);
    if (nodes.length === 0) throw new EnvironmentError(`there is nothing to upgrade: RabbitMQ is already ${args.to}`);
    for (const node of nodes) {
      node.mayFailBoot = bootFails !== undefined;
      await injectEach(lab, { step: number, fault: 'upgrade', nodes: [node] }, async () => {
        if (node.state === 'running') await node.stop();
        await rebuild(node, { volume: 'keep', image });
        return `${await cluster.boot(node, lab.signal)} from ${image}`;
      });
      if (bootFails !== undefined) await watchBoots(lab, [node]);
      if (node.state === 'down' && node.mayFailBoot) continue;
      if (!canBecomeReady(lab)) throw new EnvironmentError(`${node.name} cannot come back while its peers are away`);
      const version = (await lab.recovery.await())[cluster.running.indexOf(node)]?.rabbitmq ?? 'nothing';
      if (!isVersion(version, args.to))
        throw new EnvironmentError(`${node.name} runs ${version} after its upgrade to ${args.to}`);
    }
    return nodes;
  },
};
