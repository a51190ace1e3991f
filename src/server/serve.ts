import { Server, ServerCredentials } from '@grpc/grpc-js'
import { HealthImplementation } from 'grpc-health-check'
import { promisify } from 'node:util'
import { isLoopback, parseAddress } from '../base/address.js'
import { messageOf, RepobaseError } from '../base/errors.js'
import type { Config } from '../kv/config.js'
import { MAX_REQUEST_BYTES, service, SERVICE_NAME } from '../kv/drivers/remote/wire.js'
import { type Clock, MINUTE, SECOND } from '../base/time.js'
import { openCatalog } from './catalog.js'
import { Metrics } from './metrics.js'
import { reflection } from './reflection.js'
import { kvService } from './service.js'
import { TokenChecker } from './tokens.js'

export interface ServeOptions {
  /** A configuration, or the location of one store that holds every namespace. */
  store: Config | string
  /** What tokens are signed with. */
  secret: string
  /** `127.0.0.1:7777` unless given. Port 0 takes a free one. */
  listen?: string
  /** Where to serve Prometheus metrics. */
  metrics?: string
  /** In PEM. Any interface but loopback needs this, or `plaintext`. */
  tls?: { cert: Buffer; key: Buffer }
  plaintext?: boolean
  clock?: Clock
}

export interface RunningServer {
  address: string
  metrics: string | null
  /** Refuses new calls, gives those under way a few seconds, and closes the stores. */
  stop(): Promise<void>
}

const GRACE = 3 * SECOND

export async function serve(options: ServeOptions): Promise<RunningServer> {
  const { listen = '127.0.0.1:7777', tls, clock } = options
  const { host, port } = parseAddress(listen)
  if (!isLoopback(host) && !tls && !options.plaintext) {
    throw new RepobaseError('usage', `on ${host}, tokens would cross the network in the clear`, {
      reason: 'insecure_address',
    })
  }
  const metricsAt = options.metrics === undefined ? undefined : parseAddress(options.metrics)
  const metrics = metricsAt && new Metrics()
  const tokens = new TokenChecker(options.secret, clock ?? Date.now)
  const catalog = await openCatalog(options.store, { clock, onEvict: metrics?.onEvict })

  const server = new Server({
    'grpc.max_receive_message_length': MAX_REQUEST_BYTES,
    // Finds the client that vanished without closing its connection.
    'grpc.keepalive_time_ms': MINUTE,
    'grpc.enable_channelz': 0,
  })
  const health = new HealthImplementation({ '': 'SERVING', [SERVICE_NAME]: 'SERVING' })
  server.addService(service, kvService(catalog, tokens, metrics?.onCall))
  health.addToServer(server)
  reflection().addToServer(server)

  const stop = async (): Promise<void> => {
    for (const name of ['', SERVICE_NAME]) health.setStatus(name, 'NOT_SERVING')
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, GRACE)
      server.tryShutdown(() => resolve(clearTimeout(timer)))
    })
    server.forceShutdown()
    metrics?.close()
    await catalog.close()
  }

  try {
    const credentials = tls
      ? ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }])
      : ServerCredentials.createInsecure()
    const bound = await promisify(server.bindAsync.bind(server))(`${host}:${port}`, credentials)
    return {
      address: `${host}:${bound}`,
      metrics: metrics ? `${metricsAt.host}:${await metrics.listen(metricsAt)}` : null,
      stop,
    }
  } catch (error) {
    await stop()
    const cause = messageOf(error).replace(/^No address added.*errors: \[(.*)\]$/s, '$1')
    throw new RepobaseError('network', `cannot listen: ${cause}`, { cause: error })
  }
}
