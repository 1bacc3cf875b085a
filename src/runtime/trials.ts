// Scripts that show whether a host can do what a fault takes. Each runtime lends them a container with the rights.
import { APPLY_RULES, dropping, shareOf, talliesIn } from './nftables.js';
import type { Exited } from './runtime.js';

export interface Trial {
  /** Completes "it needs ...". */
  readonly what: string;
  readonly script: string;
  readonly args?: readonly string[];
  /** What is wrong with the output of a script that succeeded, if anything. */
  flawIn?(output: string): string | undefined;
}

/** The margin is over six standard deviations, which chance exceeds less than once in ten billion trials. */
const SAMPLE = { packets: 10_000, percent: 10, margin: 200 };

/** Why the listing does not show the sample's share dropped, if it does not. */
export function flawInShare(listing: string): string | undefined {
  const { packets, percent, margin } = SAMPLE;
  const [{ matched, dropped } = { matched: 0, dropped: 0 }] = talliesIn(listing);
  // A busy kernel may drop packets before they reach the rule.
  const isRight = matched >= packets / 2 && Math.abs(dropped - (matched * percent) / 100) <= margin;
  return isRight ? undefined : `a rule for ${percent} % of ${packets} packets saw ${matched} and dropped ${dropped}`;
}

/** Prints how many processes the kernel has killed for want of memory, in any container. */
export const COUNT_MEMORY_KILLS = "sed -n 's/^oom_kill //p' /proc/vmstat";

export const NETWORK_TRIALS = {
  nftables: {
    what: "nftables in the engine's kernel",
    script: APPLY_RULES,
    args: [dropping('probe', ['ip saddr 192.0.2.1', 'tcp dport 9', 'iif != lo'], ['oif != lo'])],
  },
  randomMatch: {
    what: "nftables' random match in the engine's kernel",
    script: `${APPLY_RULES} || exit
      for _ in {1..${SAMPLE.packets}}; do echo >/dev/udp/127.0.0.1/9; done
      nft list table inet share`,
    args: [dropping('share', [shareOf('udp dport 9', SAMPLE.percent)])],
    flawIn: flawInShare,
  },
  delay: {
    what: '/dev/net/tun and policy routing',
    script: 'hash vde_switch wirefilter && ip tuntap add probe mode tap && ip rule add iif lo lookup 1000',
  },
} as const satisfies Record<string, Trial>;

/** What went wrong in the trial, if anything did. */
export async function flawOf(
  { script, args = [], flawIn }: Trial,
  run: (command: string[]) => Promise<Exited>,
): Promise<string | undefined> {
  const { exitCode, stdout, stderr } = await run(['bash', '-c', script, 'bash', ...args]);
  // nft goes on to draw the rule, with a mark under its fault.
  return exitCode === 0 ? flawIn?.(stdout) : stderr.trim().split('\n')[0] || `exit code ${exitCode}`;
}
