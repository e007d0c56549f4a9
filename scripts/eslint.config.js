'use strict';
const globals = require('globals');

module.exports = [{
  files: ['**/*.js', 'scripts/perfetto-*'],
  rules: require('@eslint/js').configs.recommended.rules,
  // perfetto-shot hands functions to a browser.
  languageOptions: {sourceType: 'commonjs', globals: {...globals.node, ...globals.browser}},
}];
