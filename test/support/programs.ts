import { existsSync, readdirSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
/** To go before a command that permissions must hold for. They mean nothing to root with all its powers. */
export const AS_USER = process.getuid?.() === 0 ? ['setpriv', '--bounding-set=-dac_override'] : []
export const BIN = join(ROOT, 'bin/repobase.cjs')

/** The path of a program. Debian keeps PostgreSQL's off the PATH. */
export function findProgram(name) {
  const debian = '/usr/lib/postgresql'
  const versions = existsSync(debian)
    ? readdirSync(debian).map((version) => join(debian, version, 'bin'))
    : []
  return [...versions, ...process.env.PATH.split(delimiter)]
    .map((folder) => join(folder, name))
    .find(existsSync)
}

/** Whether to skip the tests that need something. With REPOBASE_NO_SKIP, lacking it is a failure. */
export function lacking(what, found) {
  if (found) return false
  if (process.env.REPOBASE_NO_SKIP) throw new Error(`${what} is not installed`)
  console.warn(`Skipping the tests that need ${what}; .ci/run installs it.`)
  return true
}
