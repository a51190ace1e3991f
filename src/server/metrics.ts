import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { Counter, Histogram, Registry } from 'prom-client'
import type { Address } from '../base/address.js'
import { splitScopedName } from '../kv/checks.js'
import type { EvictionListener } from '../kv/driver.js'

export class Metrics {
  readonly #registry = new Registry()
  readonly #evictions = new Counter({
    name: 'mindd_eviction_total',
    help: 'Keys removed for their age (ttl) or to make room (capacity).',
    labelNames: ['block', 'namespace', 'cause'],
    registers: [this.#registry],
  })
  readonly #calls = new Histogram({
    name: 'repobase_call_seconds',
    help: 'Calls of the KV service, by method and gRPC status.',
    labelNames: ['method', 'status'],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5],
    registers: [this.#registry],
  })
  #server: Server | undefined

  /** Tenants are counted together, so that the metrics do not name them. */
  readonly onEvict: EvictionListener = (namespace, cause) =>
    this.#evictions.inc({ block: 'kv', namespace: splitScopedName(namespace).name, cause })

  readonly onCall = (method: string, status: string, seconds: number): void =>
    this.#calls.observe({ method, status }, seconds)

  /** Serves `/metrics`, and returns the port. */
  async listen({ host, port }: Address): Promise<number> {
    this.#server = createServer((request, response) => {
      if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end()
      void this.#registry
        .metrics()
        .then((text) => response.writeHead(200, { 'content-type': this.#registry.contentType }).end(text))
    })
    await once(this.#server.listen(port, host.replace(/[[\]]/g, '')), 'listening')
    return (this.#server.address() as AddressInfo).port
  }

  close(): void {
    this.#server?.close().closeAllConnections()
  }
}
