import js from '@eslint/js'
import ts from 'typescript-eslint'

// Each layer may import only from those after it; layers in one group do not know each other.
const layers = [['cli'], ['pds', 'server'], ['inspect'], ['formats'], ['repo'], ['kv', 'atproto'], ['base']]

const forbid = (files, names) => {
  const path = `^\\.\\.?\\x2F(\\.\\.\\x2F)*(${names.join('|')})\\x2F`
  const message = 'Imports point down the list of layers in eslint.config.js.'
  return {
    files,
    ignores: ['src/index.ts'],
    rules: {
      'no-restricted-syntax': ['error', { selector: `Literal.source[value=/${path}/]`, message }],
    },
  }
}

export default [
  { ignores: ['dist'] },
  js.configs.recommended,
  ...ts.configs.recommended,
  ...ts.configs.recommendedTypeCheckedOnly.map((config) => ({ ...config, files: ['src/**/*.ts'] })),
  {
    files: ['src/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      // Synchronous drivers implement asynchronous interfaces, where a throw must become a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  { rules: { curly: ['error', 'multi-line'] } },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: ['**/*.{js,cjs}'],
    languageOptions: {
      globals: {
        process: 'readonly',
        console: 'readonly',
        Buffer: 'readonly',
        require: 'readonly',
        fetch: 'readonly',
        performance: 'readonly',
      },
    },
  },
  ...layers
    .flatMap((group, depth) =>
      group.map((layer) =>
        forbid(
          [`src/${layer}/**/*.ts`],
          layers
            .slice(0, depth + 1)
            .flat()
            .filter((other) => other !== layer),
        ),
      ),
    )
    .slice(1),
]
