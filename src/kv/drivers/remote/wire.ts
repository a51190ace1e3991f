import { status } from '@grpc/grpc-js'
import { loadSync, type ServiceDefinition } from '@grpc/proto-loader'
import { createRequire } from 'node:module'
import type { ErrorCode } from '../../../base/errors.js'
import { LIMITS } from '../../../base/limits.js'
import type { Entry, Metadata } from '../../types.js'

export const SERVICE_NAME = 'mindd.kv.v1.KV'
export const TOKEN_HEADER = 'x-mindd-capability'
/** The largest value, with room for its key and metadata. */
export const MAX_REQUEST_BYTES = LIMITS.valueBytes + (1 << 20)
/** The entries of one MultiGet, which are sent as one message. */
export const MAX_ANSWER_BYTES = 4 * LIMITS.valueBytes

export const definitions = loadSync(createRequire(import.meta.url).resolve('repobase/kv.proto'), {
  keepCase: true,
  longs: Number,
  defaults: true,
})
export const service = definitions[SERVICE_NAME] as ServiceDefinition

/** A Timestamp or a Duration. */
export interface WireTime {
  seconds: number
  nanos: number
}

export interface Item {
  key: string
  value?: Buffer
  content_type: string
  metadata: Metadata
  version: number
  created_at: WireTime | null
  expires_at: WireTime | null
}

interface Keyed {
  namespace: string
  key: string
  if_version?: number
}

export interface Calls {
  Get: [Keyed, { found: false } | ({ found: true } & Omit<Item, 'key'>)]
  MultiGet: [{ namespace: string; keys: string[] }, { items: Item[] }]
  Put: [
    Keyed & { value: Buffer; content_type: string; ttl: WireTime | null; metadata: Metadata },
    Pick<Item, 'version' | 'created_at' | 'expires_at'>,
  ]
  Delete: [Keyed, { existed: boolean }]
}

export interface ScanRequest {
  namespace: string
  key_prefix: string
  limit: number
  include_values: boolean
  start_after: string
}

export function toWireTime(milliseconds: number | null): WireTime | null {
  return milliseconds === null
    ? null
    : { seconds: Math.floor(milliseconds / 1000), nanos: (milliseconds % 1000) * 1e6 }
}

export function fromWireTime(time: WireTime | null): number | null {
  return time && time.seconds * 1000 + time.nanos / 1e6
}

export function toItem({ key, value, contentType, metadata, version, createdAt, expiresAt }: Entry): Item {
  return {
    key,
    value,
    content_type: contentType,
    metadata,
    version,
    created_at: toWireTime(createdAt),
    expires_at: toWireTime(expiresAt),
  }
}

/** The wire has no time of update, so the creation time stands for it. */
export function fromItem(item: Item): Entry {
  const { key, value = Buffer.alloc(0), content_type: contentType, metadata, version } = item
  const createdAt = fromWireTime(item.created_at) ?? 0
  return {
    key,
    value,
    contentType,
    metadata,
    expiresAt: fromWireTime(item.expires_at),
    version,
    createdAt,
    updatedAt: createdAt,
  }
}

/** Read from the left by the server and from the right by the client; the first match counts. */
export const STATUSES: [ErrorCode, status][] = [
  ['invalid_input', status.INVALID_ARGUMENT],
  ['limit', status.INVALID_ARGUMENT],
  ['unsupported', status.INVALID_ARGUMENT],
  ['conflict', status.FAILED_PRECONDITION],
  ['no_store', status.NOT_FOUND],
  ['denied', status.PERMISSION_DENIED],
  ['denied', status.UNAUTHENTICATED],
  ['network', status.UNAVAILABLE],
  ['io', status.UNAVAILABLE],
]
