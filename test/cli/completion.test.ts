import { execFileSync } from 'node:child_process'
import { describe, expect, test } from 'vitest'
import { findProgram, lacking } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

/** Each runs the script in the real shell, and prints what it offers for a line. */
const SHELLS = {
  bash: (line) =>
    `COMP_WORDS=(${line
      .split(' ')
      .map((word) => `'${word}'`)
      .join(' ')}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _repobase; printf '%s\\n' "\${COMPREPLY[@]}"`,
  zsh: (line) =>
    `words=(${line
      .split(' ')
      .map((word) => `'${word}'`)
      .join(' ')}); CURRENT=$#words; compadd() { shift; print -l -- \${(M)@:#$words[-1]*} }; _repobase`,
  fish: (line) => `complete -C '${line}' | cut -f1`,
}

describe.for(Object.keys(SHELLS))('%s', (shell) => {
  test.skipIf(lacking(shell, findProgram(shell))).for([
    ['repobase to', ['token', 'tombstones']],
    ['repobase --db x.db kv s', ['scan']],
    ['repobase kv scan --a', ['--after']],
    ['repobase ls --rev', ['--reverse']],
    ['repobase kv list --t', ['--tenant', '--tls-ca']],
    ['repobase list --f', ['--fields', '--format', '--from']],
    ['repobase export out --as s', ['snapshot', 'sqlite', 'statebase']],
    ['repobase completion z', ['zsh']],
  ])('completes "%s"', async ([line, expected]) => {
    const box = sandbox()
    const script = box.write('script', await box.ok('completion', shell))
    const setUp = shell === 'zsh' ? 'autoload -U compinit; compinit -u -D;' : ''
    const offered = execFileSync(
      findProgram(shell),
      ['-c', `${setUp} source ${script}; ${SHELLS[shell](line)}`],
      { env: box.env, cwd: box.folder, encoding: 'utf8' },
    )
    expect(offered.trim().split('\n').sort()).toEqual(expected)
  })
})
