import { once } from 'node:events'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { readFile } from '../../formats/files/input.js'
import { loadSecret } from '../../server/tokens.js'
import { describeCommand } from '../flags/help.js'
import type { Define } from '../runtime/context.js'
import { defaultLocation, loadConfig } from '../runtime/locations.js'

interface Flags {
  listen: string
  metrics?: string
  tlsCert?: string
  tlsKey?: string
  plaintext?: boolean
}

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'serve the KV over gRPC',
    ['serve --config kv.yaml --metrics 127.0.0.1:9090'],
    'Every call needs a token from "token issue". Without --config, it serves whichever namespaces of --db a token names.',
  )
    .option('--listen <address>', 'where to listen', '127.0.0.1:7777')
    .option('--metrics <address>', 'serve Prometheus metrics at /metrics')
    .option('--tls-cert <file>', 'the certificate chain, in PEM')
    .option('--tls-key <file>', 'its private key, in PEM')
    .option('--plaintext', 'listen beyond loopback without TLS')
    .action(async ({ tlsCert, tlsKey, ...flags }: Flags) => {
      const { out, shell } = context
      if (!tlsCert !== !tlsKey) throw new RepobaseError('usage', '--tls-cert and --tls-key go together')
      const readPem = (file: string): Buffer => readFile(file, LIMITS.smallFileBytes)
      const tls = tlsCert && tlsKey ? { cert: readPem(tlsCert), key: readPem(tlsKey) } : undefined
      const store = (await loadConfig(context)) ?? defaultLocation(context)
      // gRPC would log, beside our own message, that it cannot listen.
      process.env.GRPC_VERBOSITY ??= 'NONE'
      const { serve } = await import('../../server/serve.js')
      await shell.interruptible(async (signal) => {
        const server = await serve({ ...flags, store, tls, secret: loadSecret(shell.env) })
        try {
          const { address, metrics } = server
          out.one(
            { columns: ['address', 'metrics'] },
            { address, metrics },
            `Listening on ${address}${metrics ? `\nMetrics at http://${metrics}/metrics` : ''}`,
          )
          if (!signal.aborted) await once(signal, 'abort')
        } finally {
          await server.stop()
        }
      })
    })
}
