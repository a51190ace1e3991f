import type { Schema } from './schema.js'

const BUILT_IN_NAME = /^(app\.bsky|chat\.bsky|com\.atproto)\./

let definitions: Partial<Record<string, Schema>> | undefined

/** From the file that lexicons.config.js builds, which is read only once a name could be in it. */
export function builtInDefinition(name: string): Schema | undefined {
  if (!BUILT_IN_NAME.test(name)) return undefined
  definitions ??= load()
  return definitions[name]
}

function load(): Record<string, Schema> {
  const { createRequire } = process.getBuiltinModule('node:module')
  return createRequire(import.meta.url)('#lexicons') as Record<string, Schema>
}
