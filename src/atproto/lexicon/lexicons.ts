import { isNsid } from '@atcute/lexicons/syntax'
import { messageOf, RepobaseError } from '../../base/errors.js'
import type { JsonObject } from '../value/decode.js'
import { isObject } from '../value/encode.js'
import { type Schema, SchemaCheck } from './schema-check.js'
import { isTid } from '../tid.js'

/** Record schemas, from lexicon documents. */
export interface Lexicons {
  has(collection: string): boolean
  /** Every way in which a record breaks its schema; none for a collection that has no schema here. */
  problems(collection: string, rkey: string, record: JsonObject): string[]
}

const PRIMARY = ['record', 'query', 'procedure', 'subscription', 'permission-set']
const NAMEABLE = ['object', 'array', 'token', 'string', 'integer', 'boolean', 'bytes', 'cid-link', 'blob']

/** `documents` maps a name for messages, such as a file's, to its content. */
export function compileLexicons(documents: ReadonlyMap<string, unknown>): Lexicons {
  const definitions = new Map<string, Schema>()
  for (const [name, document] of documents) {
    const refuse: (cause: string) => never = (cause) => {
      throw new RepobaseError('invalid_input', `${name} is not a lexicon: ${cause}`)
    }
    if (!isObject(document) || document.lexicon !== 1) refuse('it needs "lexicon": 1')
    const { id, defs } = document
    if (!isNsid(id) || !isObject(defs)) refuse('it needs an NSID as its "id", and "defs"')
    for (const [fragment, definition] of Object.entries(defs)) {
      const schema = (isObject(definition) ? definition : {}) as unknown as Schema
      if (!NAMEABLE.includes(schema.type) && !(fragment === 'main' && PRIMARY.includes(schema.type))) {
        refuse(`defs.${fragment} cannot have the type ${schema.type}`)
      }
      if (schema.type === 'record' && schema.record?.type !== 'object') {
        refuse('defs.main.record must be an object')
      }
      definitions.set(`${id}#${fragment}`, schema)
    }
  }

  const has = (collection: string): boolean => definitions.get(`${collection}#main`)?.type === 'record'
  return {
    has,
    problems(collection, rkey, record) {
      if (!has(collection)) return []
      const { key = 'any' } = definitions.get(`${collection}#main`)!
      const fits =
        key === 'tid'
          ? isTid(rkey)
          : key === 'nsid'
            ? isNsid(rkey)
            : key === 'any' || key === `literal:${rkey}`
      const check = new SchemaCheck(definitions)
      try {
        check.value({ type: 'ref', ref: collection }, record, '', collection)
      } catch (error) {
        throw new RepobaseError(
          'invalid_input',
          `the lexicon of ${collection}, or one that it uses, is malformed: ${messageOf(error)}`,
        )
      }
      return [...(fits ? [] : [`the rkey breaks the schema: its type is ${key}`]), ...check.problems]
    },
  }
}
