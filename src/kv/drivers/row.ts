// How both SQL drivers hold an entry in a row.

import { NO_METADATA } from '../checks.js'
import type { Entry, Metadata } from '../types.js'

export function encodeMetadata(metadata: Metadata): string {
  return metadata === NO_METADATA ? '{}' : JSON.stringify(metadata)
}

let last = { text: '{}', metadata: NO_METADATA }

/** Frozen, because neighbours with the same text share one object instead of parsing it again. */
export function decodeMetadata(text: string): Metadata {
  if (text !== last.text) last = { text, metadata: Object.freeze(JSON.parse(text) as Metadata) }
  return last.metadata
}

export const COLUMNS = 'key, value, content_type, metadata, expires_at, version, created_at, updated_at'
export const ROW_BYTES = 'octet_length(key) + length(value) + length(content_type) + octet_length(metadata)'
export type Row = [string, Buffer, string, string, number | null, number, number, number]

export function entryOf([
  key,
  value,
  contentType,
  metadata,
  expiresAt,
  version,
  createdAt,
  updatedAt,
]: Row): Entry {
  return {
    key,
    value,
    contentType,
    metadata: decodeMetadata(metadata),
    expiresAt,
    version,
    createdAt,
    updatedAt,
  }
}
