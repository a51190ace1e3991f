import { isNsid } from '@atcute/lexicons/syntax'
import { messageOf, refuse } from '../../base/errors.js'
import { isTid } from '../tid.js'
import type { JsonObject } from '../value/decode.js'
import { isObject } from '../value/encode.js'
import { builtInDefinition } from './built-in.js'
import { SchemaCheck } from './schema-check.js'
import type { Definitions, Schema } from './schema.js'

/** Record schemas. They may refer to the built-in lexicons, and one of the same name takes its place. */
export class Lexicons {
  /** Where the schema of a collection is looked for, and where what it refers to is. */
  readonly #applied: Definitions
  readonly #known: Definitions

  constructor(definitions: Definitions) {
    this.#applied = definitions
    this.#known = (name) => definitions(name) ?? builtInDefinition(name)
  }

  has(collection: string): boolean {
    return this.#schemaOf(collection) !== undefined
  }

  /** Every way in which a record breaks its schema; none for a collection that has no schema here. */
  problems(collection: string, rkey: string, record: JsonObject): string[] {
    const schema = this.#schemaOf(collection)
    if (!schema) return []
    const check = new SchemaCheck(this.#known)
    try {
      check.named(`${collection}#main`, record)
    } catch (error) {
      refuse(`the lexicon of ${collection}, or one that it uses, is malformed: ${messageOf(error)}`)
    }
    const { key = 'any' } = schema
    if (fitsKeyType(rkey, key)) return check.problems
    return [`the rkey breaks the schema: its type is ${key}`, ...check.problems]
  }

  /** These, and the built-in schemas for the collections that these leave out. */
  withBuiltIn(): Lexicons {
    return new Lexicons(this.#known)
  }

  #schemaOf(collection: string): Schema | undefined {
    const main = this.#applied(`${collection}#main`)
    return main?.type === 'record' ? main : undefined
  }
}

/** The lexicons of app.bsky, chat.bsky and com.atproto. */
export const BUILT_IN_LEXICONS = new Lexicons(builtInDefinition)

function fitsKeyType(rkey: string, type: string): boolean {
  if (type === 'tid') return isTid(rkey)
  if (type === 'nsid') return isNsid(rkey)
  return type === 'any' || type === `literal:${rkey}`
}

/** `documents` maps a name for messages, such as a file's, to its content. */
export function compileLexicons(documents: ReadonlyMap<string, unknown>): Lexicons {
  const definitions = new Map([...documents].flatMap(([name, document]) => definitionsIn(name, document)))
  return new Lexicons((name) => definitions.get(name))
}

/** The types that only `main` can have, and those that any definition can. */
const MAIN_TYPES = ['record', 'query', 'procedure', 'subscription', 'permission-set']
const NAMED_TYPES = ['object', 'array', 'token', 'string', 'integer', 'boolean', 'bytes', 'cid-link', 'blob']

function definitionsIn(name: string, document: unknown): [fullName: string, Schema][] {
  const reject: (cause: string) => never = (cause) => refuse(`${name} is not a lexicon: ${cause}`)
  if (!isObject(document) || document.lexicon !== 1) reject('it needs "lexicon": 1')
  const { id, defs } = document
  if (!isNsid(id) || !isObject(defs)) reject('it needs an NSID as its "id", and "defs"')

  return Object.entries(defs).map(([fragment, definition]) => {
    const schema = (isObject(definition) ? definition : {}) as unknown as Schema
    const types = fragment === 'main' ? [...MAIN_TYPES, ...NAMED_TYPES] : NAMED_TYPES
    if (!types.includes(schema.type)) reject(`defs.${fragment} cannot have the type ${schema.type}`)
    if (schema.type === 'record' && schema.record?.type !== 'object') {
      reject('defs.main.record must be an object')
    }
    return [`${id}#${fragment}`, schema]
  })
}
