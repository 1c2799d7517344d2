#pragma once

enum { TOY_CAPACITY = 4 };
