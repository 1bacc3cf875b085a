// The fields of a Compose file, from the Compose specification. Compose itself ignores each key that begins with `x-`.
import { type Fields, fields, type Shape } from './shape.js';

const table = (free: string, shaped: Readonly<Record<string, Shape>> = {}): Fields => fields(`x-* ${free}`, shaped);

/** What is under these is checked where a broker uses it. */
export const PROJECT = table('version name include services networks volumes configs secrets models');

const HOOK = table('command user privileged working_dir');
const GRANT = table('source target uid gid mode');

export const SERVICE = table(
  `image build extends command entrypoint environment volumes_from tmpfs hostname domainname uts container_name
  network_mode links external_links extra_hosts dns dns_search dns_opt scale profiles
  ports expose restart depends_on labels label_file annotations logging user group_add working_dir init tty stdin_open
  attach platform pull_policy pull_refresh_after privileged read_only cap_add cap_drop security_opt sysctls ulimits
  stop_signal stop_grace_period mem_limit mem_reservation mem_swappiness memswap_limit shm_size oom_kill_disable
  oom_score_adj pids_limit cpus cpuset cpu_count cpu_percent cpu_shares cpu_period cpu_quota cpu_rt_period cpu_rt_runtime
  gpus blkio_config cgroup cgroup_parent mac_address userns_mode ipc pid runtime isolation storage_opt`,
  {
    env_file: table('path required format'),
    volumes: table('source target read_only consistency tmpfs', {
      type: /^(bind|volume|tmpfs)$/,
      bind: table('propagation create_host_path recursive selinux'),
      volume: table('labels nocopy subpath'),
    }),
    networks: fields('', {
      '*': table('aliases ipv4_address ipv6_address link_local_ips mac_address interface_name priority gw_priority'),
    }),
    healthcheck: table('test disable interval timeout retries start_period start_interval'),
    // The other keys are for Swarm, which can move a container away from its volume.
    deploy: table('mode replicas restart_policy labels', {
      resources: table('reservations', { limits: table('cpus memory pids') }),
    }),
    ...{ configs: GRANT, secrets: GRANT, post_start: HOOK, pre_stop: HOOK },
  },
);

const BRIDGE = ['name', 'enable_icc', 'enable_ip_masquerade', 'host_binding_ipv4'];

/** What a service can name, by the key of the project that defines it. */
export const DEFINED = fields('services', {
  volumes: table('name external labels driver', { driver_opts: fields('type o device size') }),
  networks: table('name external labels driver ipam internal attachable enable_ipv6', {
    enable_ipv4: /^true$/,
    driver_opts: fields(
      `encrypted parent com.docker.network.driver.mtu ${BRIDGE.map((key) => `com.docker.network.bridge.${key}`).join(' ')}`,
    ),
  }),
  configs: table('name external labels file content environment'),
  secrets: table('name external labels file environment'),
});
