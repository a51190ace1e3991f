import {
  type handleUnaryCall,
  type Metadata,
  type ServerWritableStream,
  status,
  type StatusObject,
  type UntypedServiceImplementation,
} from '@grpc/grpc-js'
import { messageOf, RepobaseError } from '../base/errors.js'
import { isKey } from '../kv/checks.js'
import {
  type Calls,
  fromWireTime,
  type Item,
  MAX_ANSWER_BYTES,
  type ScanRequest,
  STATUSES,
  toItem,
  TOKEN_HEADER,
  toWireTime,
} from '../kv/drivers/remote/wire.js'
import type { Kv } from '../kv/kv.js'
import type { Condition } from '../kv/types.js'
import { RECORD_TYPE, TOMBSTONE_TYPE } from '../repo/entry.js'
import { checkCanHoldRepo } from '../repo/substrate/local.js'
import type { Catalog } from './catalog.js'
import { Scans } from './scan.js'
import { allows, BadToken, type Operation, type TokenChecker } from './tokens.js'

export type CallListener = (method: string, status: string, seconds: number) => void

interface Call {
  request: { namespace: string }
  metadata: Metadata
}

export function kvService(
  catalog: Catalog,
  tokens: TokenChecker,
  onCall?: CallListener,
): UntypedServiceImplementation {
  const scans = new Scans()

  /** Every call passes through here: the token, its reach, the namespace, and only then the work. */
  async function guard(
    method: string,
    operation: Operation,
    call: Call,
    work: (kv: Kv) => Promise<void>,
  ): Promise<Failure | undefined> {
    const start = performance.now()
    let failure: Failure | undefined
    try {
      const capability = await tokens.check(String(call.metadata.get(TOKEN_HEADER)[0] ?? ''))
      const { namespace } = call.request
      if (!allows(capability, operation, namespace)) {
        throw new RepobaseError(
          'denied',
          `the token does not allow ${operation} on kv/${namespace.slice(0, 300)}`,
        )
      }
      await work(catalog.find(namespace, capability.tenant))
    } catch (error) {
      failure = failureOf(error)
    }
    onCall?.(method, status[failure?.code ?? status.OK], (performance.now() - start) / 1000)
    return failure
  }

  function unary<Name extends keyof Calls>(
    method: Name,
    operation: Operation,
    answer: (kv: Kv, request: Calls[Name][0]) => Promise<Calls[Name][1]>,
  ): handleUnaryCall<Calls[Name][0], Calls[Name][1]> {
    return (call, respond) => {
      const work = async (kv: Kv): Promise<void> => respond(null, await answer(kv, call.request))
      void guard(method, operation, call, work).then((failure) => {
        if (failure) respond(failure)
      })
    }
  }

  return {
    Get: unary('Get', 'kv.get', async (kv, { key }) => {
      const entry = await kv.get(key)
      return entry ? Object.assign(toItem(entry), { found: true as const }) : { found: false }
    }),
    MultiGet: unary('MultiGet', 'kv.get', async (kv, { keys }) => ({
      items: (await kv.multiGet(keys.filter(isKey), { maxBytes: MAX_ANSWER_BYTES })).map(toItem),
    })),
    Put: unary('Put', 'kv.put', async (kv, request) => {
      const { key, value, content_type: contentType, metadata } = request
      if (contentType === RECORD_TYPE || contentType === TOMBSTONE_TYPE) checkCanHoldRepo(kv)
      const ttl = fromWireTime(request.ttl) ?? 0
      const { version, createdAt, expiresAt } = await kv.put(key, value, {
        contentType,
        metadata,
        ttl,
        ...conditionOf(request),
      })
      return { version, created_at: toWireTime(createdAt), expires_at: toWireTime(expiresAt) }
    }),
    Delete: unary('Delete', 'kv.delete', async (kv, request) => ({
      existed: await kv.delete(request.key, conditionOf(request)),
    })),
    Scan: (call: ServerWritableStream<ScanRequest, Item>) =>
      void guard('Scan', 'kv.scan', call, (kv) => scans.run(kv, call)).then((failure) =>
        failure ? call.emit('error', failure) : call.end(),
      ),
  }
}

/** A version too large for a number is one that no key has. */
function conditionOf({ if_version }: { if_version?: number }): Condition {
  return { ifVersion: if_version && Math.min(if_version, Number.MAX_SAFE_INTEGER) }
}

type Failure = Pick<StatusObject, 'code' | 'details'>

function failureOf(error: unknown): Failure {
  if (error instanceof BadToken) return { code: status.UNAUTHENTICATED, details: error.message }
  const known = error instanceof RepobaseError && STATUSES.find(([code]) => code === error.code)
  return { code: known ? known[1] : status.INTERNAL, details: messageOf(error).toWellFormed() }
}
