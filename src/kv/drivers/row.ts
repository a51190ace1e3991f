// How both SQL drivers hold an entry in a row.

import { NO_METADATA } from '../checks.js'
import type { Entry, Metadata } from '../types.js'

export function encodeMetadata(metadata: Metadata): string {
  return metadata === NO_METADATA ? '{}' : JSON.stringify(metadata)
}

/** Neighbours with the same text share one frozen object, instead of parsing it again. */
export class MetadataDecoder {
  #text = '{}'
  #metadata = NO_METADATA

  decode(text: string): Metadata {
    if (text !== this.#text) {
      this.#metadata = Object.freeze(JSON.parse(text) as Metadata)
      this.#text = text
    }
    return this.#metadata
  }
}

export const COLUMNS = 'key, value, content_type, metadata, expires_at, version, created_at, updated_at'
export const ROW_BYTES = 'octet_length(key) + length(value) + length(content_type) + octet_length(metadata)'
export type Row = [string, Buffer, string, string, number | null, number, number, number]

export function entriesOf(rows: readonly Row[]): Entry[] {
  const decoder = new MetadataDecoder()
  return rows.map(([key, value, contentType, metadataText, expiresAt, version, createdAt, updatedAt]) => {
    const metadata = decoder.decode(metadataText)
    return { key, value, contentType, metadata, expiresAt, version, createdAt, updatedAt }
  })
}
