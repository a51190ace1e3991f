import type { Json } from '../value/decode.js'

/** A definition or a field of a lexicon. Which of these apply depends on its type. */
export interface Schema {
  type: string
  key?: string
  record?: Schema
  properties?: Record<string, Schema>
  required?: string[]
  nullable?: string[]
  items?: Schema
  ref?: string
  refs?: string[]
  closed?: boolean
  format?: string
  const?: Json
  enum?: Json[]
  minimum?: number
  maximum?: number
  minLength?: number
  maxLength?: number
  minGraphemes?: number
  maxGraphemes?: number
  maxSize?: number
  accept?: string[]
}

/** Finds a definition by its full name, `nsid#name`. */
export type Definitions = (name: string) => Schema | undefined

/** The full name of a reference that stands in the lexicon `nsid`. */
export function fullName(ref: string, nsid: string): string {
  if (ref.startsWith('#')) return nsid + ref
  return ref.includes('#') ? ref : `${ref}#main`
}
