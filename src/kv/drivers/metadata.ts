import { NO_METADATA } from '../checks.js'
import type { Metadata } from '../types.js'

export function encodeMetadata(metadata: Metadata): string {
  return metadata === NO_METADATA ? '{}' : JSON.stringify(metadata)
}

let last = { text: '{}', metadata: NO_METADATA }

/** Frozen, because neighbours with the same text share one object instead of parsing it again. */
export function decodeMetadata(text: string): Metadata {
  if (text !== last.text) last = { text, metadata: Object.freeze(JSON.parse(text) as Metadata) }
  return last.metadata
}
