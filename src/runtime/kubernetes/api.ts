import {
  ApiException,
  AppsV1Api,
  AuthorizationV1Api,
  type Configuration,
  CoreV1Api,
  createConfiguration,
  type KubeConfig,
  PolicyV1Api,
  type RequestContext,
  type ResponseContext,
  ServerConfiguration,
  VersionApi,
} from '@kubernetes/client-node';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { withDeadline } from '../../base/wait.js';
import { configFor } from './kubeconfig.js';

const CALL_MS = 30_000;
const FIRST_CALL_MS = 10_000;

export class KubernetesError extends EnvironmentError {
  override name = 'KubernetesError';

  constructor(
    doing: string,
    /** In Kubernetes' own words. */
    readonly reason: string,
    /** Undefined if the API server did not answer. */
    readonly status: number | undefined,
  ) {
    super(`Kubernetes could not ${doing}: ${reason}`);
  }
}

function reasonIn(error: unknown): string {
  // A WebSocket fails with an event, and not with an error.
  if (!(error instanceof ApiException)) return messageOf((error as { error?: unknown })?.error ?? error);
  try {
    return (typeof error.body === 'string' ? JSON.parse(error.body) : error.body).message;
  } catch {
    return `status ${error.code}`;
  }
}

/** Gives a call a deadline, and its error Kubernetes' own words. */
export async function call<T>(doing: string, work: Promise<T>, ms = CALL_MS): Promise<T> {
  try {
    return await withDeadline(work, { what: 'answer', ms });
  } catch (error) {
    throw new KubernetesError(doing, reasonIn(error), error instanceof ApiException ? error.code : undefined);
  }
}

export function hasStatus(error: unknown, status: number): error is KubernetesError {
  return error instanceof KubernetesError && error.status === status;
}

export function unlessNotFound(error: unknown): undefined {
  if (hasStatus(error, 404)) return undefined;
  throw error;
}

/** The clients of one context. */
export class Api {
  readonly config: KubeConfig;
  readonly server: string;
  readonly core: CoreV1Api;
  readonly apps: AppsV1Api;
  readonly policy: PolicyV1Api;
  readonly authorization: AuthorizationV1Api;

  constructor(readonly context: string) {
    this.config = configFor(context);
    this.server = this.config.getCurrentCluster()?.server ?? '';
    const configuration = this.#configuration(CALL_MS);
    this.core = new CoreV1Api(configuration);
    this.apps = new AppsV1Api(configuration);
    this.policy = new PolicyV1Api(configuration);
    this.authorization = new AuthorizationV1Api(configuration);
  }

  /** A request that the lab has given up would keep its process alive. */
  #configuration(ms: number): Configuration {
    const pre = async (request: RequestContext): Promise<RequestContext> => {
      request.setSignal(AbortSignal.timeout(ms + 100));
      return request;
    };
    return createConfiguration({
      baseServer: new ServerConfiguration(this.server, {}),
      authMethods: { default: this.config },
      promiseMiddleware: [{ pre, post: async (response: ResponseContext) => response }],
    });
  }

  async version(): Promise<{ version: string; platform: string }> {
    const asked = new VersionApi(this.#configuration(FIRST_CALL_MS)).getCode();
    const { gitVersion, platform } = await call('', asked, FIRST_CALL_MS).catch(
      ({ reason, status }: KubernetesError) => {
        const how = status === undefined ? 'cannot be reached' : 'turns the lab away';
        const proxy = this.config.getCurrentCluster()?.proxyUrl ?? '';
        const way = URL.canParse(proxy) ? `, through the proxy ${new URL(proxy).host},` : '';
        throw new EnvironmentError(
          `the Kubernetes API of the context "${this.context}" at ${this.server}${way} ${how}: ${reason}`,
        );
      },
    );
    return { version: gitVersion, platform };
  }
}
