import {
  type handleUnaryCall,
  type Metadata,
  type ServerWritableStream,
  status,
  type StatusObject,
  type UntypedServiceImplementation,
} from '@grpc/grpc-js'
import { messageOf, RepobaseError } from '../errors.js'
import {
  type Calls,
  fromWireTime,
  type Item,
  type ScanRequest,
  STATUSES,
  toItem,
  TOKEN_HEADER,
  toWireTime,
} from '../kv/drivers/remote/wire.js'
import type { Kv } from '../kv/kv.js'
import type { Condition } from '../kv/types.js'
import { RECORD_TYPE, TOMBSTONE_TYPE } from '../repo/entry.js'
import { checkCanHoldRepo } from '../repo/repo-base.js'
import type { Catalog } from './catalog.js'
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
    return (call, respond) =>
      void guard(method, operation, call, async (kv) => respond(null, await answer(kv, call.request))).then(
        (failure) => failure && respond(failure),
      )
  }

  return {
    Get: unary('Get', 'kv.get', async (kv, { key }) => {
      const entry = await kv.get(key)
      return entry ? Object.assign(toItem(entry), { found: true as const }) : { found: false }
    }),
    MultiGet: unary('MultiGet', 'kv.get', async (kv, { keys }) => ({
      items: (await kv.multiGet(keys)).map(toItem),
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
      void guard('Scan', 'kv.scan', call, (kv) => scan(kv, call)).then((failure) =>
        failure ? call.emit('error', failure) : call.end(),
      ),
  }
}

/** A version too large for a number is one that no key has. */
function conditionOf({ if_version }: { if_version?: number }): Condition {
  return { ifVersion: if_version && Math.min(if_version, Number.MAX_SAFE_INTEGER) }
}

/** Holds one page and no transaction, so a slow client costs little and a vanished one nothing. */
async function scan(kv: Kv, call: ServerWritableStream<ScanRequest, Item>): Promise<void> {
  const { key_prefix: prefix, start_after: startAfter, limit, include_values } = call.request
  let resume = (): void => undefined
  for (const event of ['drain', 'cancelled', 'close']) call.on(event, () => resume())
  for await (const page of kv.pages({ prefix, startAfter, limit })) {
    for (const entry of page) {
      if (call.cancelled || call.destroyed) return
      const item = toItem(entry)
      if (!include_values) item.value = undefined
      if (!call.write(item)) await new Promise<void>((resolve) => (resume = resolve))
    }
  }
}

type Failure = Pick<StatusObject, 'code' | 'details'>

function failureOf(error: unknown): Failure {
  if (error instanceof BadToken) return { code: status.UNAUTHENTICATED, details: error.message }
  const known = error instanceof RepobaseError && STATUSES.find(([code]) => code === error.code)
  return { code: known ? known[1] : status.INTERNAL, details: messageOf(error).toWellFormed() }
}
