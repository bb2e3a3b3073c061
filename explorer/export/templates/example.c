/* Calls {{ name }}_run and prints its results. Build it with
     cc -O2 -fwrapv {{ name }}.c {{ name }}_example.c -lm -o {{ name }} */

{% if complex %}
#include <complex.h>
{% endif %}
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "{{ name }}.h"

{{ functions }}
