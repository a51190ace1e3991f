import type { LexiconDoc } from '@atcute/lexicon-doc'
import type { RecordValidator } from '@atcute/lexicon-doc/validations'
import type { Nsid } from '@atcute/lexicons'
import { messageOf, RepobaseError } from '../errors.js'

/** Record schemas, from lexicon documents. */
export interface Lexicons {
  has(collection: string): boolean
  /** Empty for a collection that has no schema here. */
  problems(collection: string, rkey: string, record: unknown): string[]
}

/** `documents` maps a name for messages, such as a file's, to its content. */
export async function compileLexicons(documents: ReadonlyMap<string, unknown>): Promise<Lexicons> {
  const { lexiconDoc } = await import('@atcute/lexicon-doc')
  const { RecordValidator } = await import('@atcute/lexicon-doc/validations')

  const byId: Record<string, LexiconDoc> = Object.create(null) as Record<string, LexiconDoc>
  for (const [name, document] of documents) {
    const result = await lexiconDoc['~standard'].validate(document)
    if (result.issues) {
      const [{ path = [], message }] = result.issues
      const field = path.map((step) => String(typeof step === 'object' ? step.key : step)).join('.')
      throw new RepobaseError('invalid_input', `${name} is not a lexicon: ${field}: ${message}`)
    }
    byId[result.value.id] = result.value
  }

  const validators = new Map<string, RecordValidator>()
  const has = (collection: string): boolean => byId[collection]?.defs.main?.type === 'record'
  return {
    has,
    problems(collection, rkey, record) {
      if (!has(collection)) return []
      try {
        if (!validators.has(collection))
          validators.set(collection, new RecordValidator(byId, collection as Nsid))
        const result = validators.get(collection)!.try({ key: rkey, object: record }, { strict: true })
        return result.ok ? [] : result.issues.map(describe)
      } catch (error) {
        throw new RepobaseError(
          'invalid_input',
          `the lexicon of ${collection} cannot be used: ${messageOf(error)}`,
        )
      }
    },
  }
}

function describe({ code, path, ...details }: { code: string; path: readonly (string | number)[] }): string {
  const place = path[0] === 'key' ? 'the rkey' : path.slice(1).join('.') || 'the record'
  const facts = Object.entries(details).map(([name, value]) => `${name} ${JSON.stringify(value)}`)
  return `${place} breaks the schema: ${code.replaceAll('_', ' ')}${facts.length > 0 ? ` (${facts.join(', ')})` : ''}`
}
