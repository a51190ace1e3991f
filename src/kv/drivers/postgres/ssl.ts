import { RepobaseError } from '../../../base/errors.js'
import { quoted } from '../../../base/wording.js'

/** What each `sslmode` tries, in order. To `pg`, "prefer" is TLS without checks, and without a second try. */
const ATTEMPTS = new Map([
  ['disable', ['disable']],
  ['allow', ['disable', 'prefer']],
  ['prefer', ['prefer', 'disable']],
  ['require', ['require']],
  ['verify-ca', ['verify-ca']],
  ['verify-full', ['verify-full']],
  ['no-verify', ['prefer']],
])

/** The URLs that give the `sslmode` of `url`, or else of the environment, the meaning that it has in libpq. */
export function sslAttempts(url: string): { mode?: string; urls: string[] } {
  const [address] = url.split('?')
  const parameters = new URLSearchParams(url.slice(address.length))
  const mode = parameters.get('sslmode') ?? (parameters.has('ssl') ? undefined : process.env.PGSSLMODE)
  if (!mode) return { urls: [url] }
  const attempts = ATTEMPTS.get(mode)
  if (!attempts) {
    throw new RepobaseError(
      'usage',
      `sslmode ${quoted(mode)} is not one of ${[...ATTEMPTS.keys()].join(', ')}`,
    )
  }
  // Of a repeated parameter, `pg` takes the last.
  const start = `${url}${url === address ? '?' : '&'}uselibpqcompat=true`
  return { mode, urls: attempts.map((attempt) => `${start}&sslmode=${attempt}`) }
}
